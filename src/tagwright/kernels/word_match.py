"""Matching the words of tags' names against a post's words, by how many first letters they share.

That finds `bake` for `baking` and `Häuser` for `Häusern` with no stemmer, and so in any language.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from tagwright.arrays import Floats, Ids, Offsets, Stored
from tagwright.kernels.jit import helper, kernel
from tagwright.kernels.sparse import Csr, Indices, span
from tagwright.kernels.text import Codes, Words, hash_prefixes
from tagwright.kernels.tfidf import ABSENT, TermTable
from tagwright.kernels.top_k import Pairs, TopK, push, sort_top_k

# Stored rankers refer to these features by name. A word's match is its similarity to the post's closest word.
WORD_FEATURES = (
    "share",  # The weighted mean of the squared matches of the name's words.
    "title share",
    "weakest",  # The lowest match among the name's words.
    "title weakest",
    "strongest",
    "title strongest",
    "first word",  # The match of the name's first word.
    "last word",
    "count",  # How often the post has the name's least mentioned word, or a close form of it.
    "most count",
    "position",  # Where the post first has the best-matching word, in words, or -1.
    "spread",  # How many words lie between the first mentions of the name's words.
    "behind closest",  # By how much another tag's word is closer to the post's word than the best match is.
    "words",  # The number of words in the name.
    "letters",  # The length of the best-matching word.
    "names with word",  # How many names have that word.
)
_SHARE, _TITLE_SHARE, _WEAKEST, _TITLE_WEAKEST, _STRONGEST, _TITLE_STRONGEST, _FIRST, _LAST = range(8)
_COUNT, _MOST_COUNT, _POSITION, _SPREAD, _BEHIND, _WORDS, _LETTERS, _NAMES = range(8, 16)

CLOSE_FORM = 0.58
"""Two words this similar are taken for forms of one word. `bake` and `baking` just are."""
STEM_LETTERS = 3
_MATCHES_PER_WORD = 4
_MATCH, _TITLE_MATCH, _N_MENTIONS, _FIRST_MENTION, _GAP = range(5)


class Lexicon(NamedTuple):
    """The distinct words of all the tags' names.

    Attributes:
        codes: (n_letters,) uint32. Word `w` is `codes[indptr[w] : indptr[w + 1]]`.
        indptr: (n_words + 1,) int64.
        stems: Numbers the hashes of the words' first three letters.
        words_by_stem: (n_stems, n_words).
    """

    codes: Annotated[Codes, Stored("codes")]
    indptr: Annotated[Offsets, Stored("indptr")]
    stems: Annotated[TermTable, Stored("stems")]
    words_by_stem: Annotated[Csr, Stored("words_by_stem")]

    def find_similar(self, words: Words) -> TopK:
        """Return the closest few of its words to each of the given ones, with their similarities.

        The similarity is the share of the two words' letters that are in their common beginning.
        """
        similar = TopK.empty(len(words.hashes), _MATCHES_PER_WORD)
        stem_ids = self.stems.find(hash_prefixes(words.codes, words.starts, words.ends, STEM_LETTERS))
        _push_similar(self.codes, self.indptr, self.words_by_stem, words, stem_ids, similar)
        sort_top_k(similar)
        return similar


def measure_words(
    names: Csr, first_names: Offsets, word_facts: Floats, text_indptr: Offsets, similar: TopK, pairs: Pairs
) -> Floats:
    """Measure how well the words of each candidate tag's name occur in its post. Its best name counts.

    Args:
        names: (n_names, n_words). A row lists its words in written order, with weights that sum to 1.
        first_names: (n_tags + 1,) int64. Tag `t` has the names from `first_names[t]` up to the next tag's.
        word_facts: (2, n_words) float32: each word's length, and the number of names that have it.
        text_indptr: (2 * n_posts + 1,) int64, where each post's title and then its body start in `similar`.
        similar: The result of `Lexicon.find_similar` for the posts' words.
        pairs: The (post, tag) candidates.

    Returns:
        (len(WORD_FEATURES), n_pairs) float32.
    """
    features = np.zeros((len(pairs.columns), len(WORD_FEATURES)), np.float32)
    found = np.zeros((names.width, _GAP + 1), np.float32)
    match = np.zeros(len(WORD_FEATURES), np.float32)
    candidates = pairs.indptr, pairs.columns
    _measure_words(names, first_names, word_facts, text_indptr, similar, *candidates, found, match, features)
    return features.T


@kernel
def _push_similar(
    codes: Codes, indptr: Offsets, words_by_stem: Csr, words: Words, stem_ids: Indices, out: TopK
) -> None:
    """Push to each word's row of `out` the words of the lexicon that begin with the same letters."""
    for word in range(len(stem_ids)):
        if stem_ids[word] == ABSENT:
            continue
        start, length = words.starts[word], words.ends[word] - words.starts[word]
        for entry in span(words_by_stem.indptr, stem_ids[word]):
            other = words_by_stem.indices[entry]
            other_start, other_length, n_shared = indptr[other], indptr[other + 1] - indptr[other], 0
            while (
                n_shared < min(length, other_length)
                and words.codes[start + n_shared] == codes[other_start + n_shared]
            ):
                n_shared += 1
            push(out, word, np.int32(other), np.float32(2 * n_shared / (length + other_length)))


@kernel
def _measure_words(
    names: Csr,
    first_names: Offsets,
    word_facts: Floats,
    text_indptr: Offsets,
    similar: TopK,
    indptr: Offsets,
    tag_ids: Ids,
    found: Floats,
    match: Floats,
    out: Floats,
) -> None:
    """Fill `out`, (n_pairs, n_features). `found`, (n_words, 5) zeros, and `match`, one row, are scratch."""
    for row in range(len(indptr) - 1):
        start, title_end, stop = text_indptr[2 * row], text_indptr[2 * row + 1], text_indptr[2 * row + 2]
        for at in range(start, stop):
            for place in range(_MATCHES_PER_WORD):
                word, similarity = similar.ids[at, place], similar.scores[at, place]
                if word < 0:
                    break
                if similarity > found[word, _MATCH]:
                    if not found[word, _N_MENTIONS]:
                        found[word, _FIRST_MENTION] = at - start
                    found[word, _MATCH], found[word, _GAP] = similarity, similar.scores[at, 0] - similarity
                if at < title_end:
                    found[word, _TITLE_MATCH] = max(found[word, _TITLE_MATCH], similarity)
                found[word, _N_MENTIONS] += similarity >= CLOSE_FORM
        for pair in span(indptr, row):
            best = np.float32(-1)
            for name in range(first_names[tag_ids[pair]], first_names[tag_ids[pair] + 1]):
                _measure_name(names, name, word_facts, found, match)
                if match[_SHARE] + match[_TITLE_SHARE] > best:
                    best = match[_SHARE] + match[_TITLE_SHARE]
                    for feature in range(len(match)):
                        out[pair, feature] = match[feature]
        for at in range(start, stop):
            for place in range(_MATCHES_PER_WORD):
                if similar.ids[at, place] >= 0:
                    for fact in range(_GAP + 1):
                        found[similar.ids[at, place], fact] = 0


@helper
def _measure_name(names: Csr, name: int, word_facts: Floats, found: Floats, match: Floats) -> None:
    """Overwrite `match` with the features of one name."""
    for feature in range(len(match)):
        match[feature] = 0
    match[_POSITION], match[_WORDS] = -1, names.indptr[name + 1] - names.indptr[name]
    earliest: Any = np.float32(np.inf)
    latest: Any = np.float32(0)
    for entry in range(names.indptr[name], names.indptr[name + 1]):
        word, is_first = names.indices[entry], entry == names.indptr[name]
        anywhere, in_title, count = found[word, _MATCH], found[word, _TITLE_MATCH], found[word, _N_MENTIONS]
        match[_SHARE] += names.values[entry] * anywhere * anywhere
        match[_TITLE_SHARE] += names.values[entry] * in_title * in_title
        for feature, value in ((_WEAKEST, anywhere), (_TITLE_WEAKEST, in_title), (_COUNT, count)):
            match[feature] = value if is_first else min(match[feature], value)
        if is_first or anywhere > match[_STRONGEST]:
            match[_STRONGEST], match[_BEHIND] = anywhere, found[word, _GAP]
            match[_POSITION] = found[word, _FIRST_MENTION] if anywhere else -1
            match[_LETTERS], match[_NAMES] = word_facts[0, word], word_facts[1, word]
        if count:
            earliest, latest = (
                min(earliest, found[word, _FIRST_MENTION]),
                max(latest, found[word, _FIRST_MENTION]),
            )
            match[_SPREAD] = latest - earliest
        match[_FIRST], match[_LAST] = anywhere if is_first else match[_FIRST], anywhere
        match[_TITLE_STRONGEST] = max(match[_TITLE_STRONGEST], in_title)
        match[_MOST_COUNT] = max(match[_MOST_COUNT], count)
