"""From texts to words, and from words to TF-IDF rows. No language needs any set-up.

Everything that reads text splits it here, so that all agree on what a word is. Texts are normalised (NFKC)
and folded (`core.folding`), and lose their invisible characters. A word is a run of letters, digits and
combining marks; `++` stays on any word and `#` on a word of one character. An emoji is a word, and so is each
character of a script that is written without spaces.
"""

import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from itertools import accumulate, chain
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from tagwright.arrays import Floats, Hashes, Offsets, Stored, to_offsets
from tagwright.core.dataset import Dataset
from tagwright.core.folding import Folding, fold_variants
from tagwright.core.parts import Parts, split_posts
from tagwright.core.posts import VECTOR, Posts
from tagwright.core.remote_matrix import RemoteMatrix
from tagwright.core.runtime import Runtime
from tagwright.features.base import View, ViewFeatures, ViewSpec, register_view
from tagwright.features.function_words import find_function_runs
from tagwright.features.term_counts import TermCounter, TermCounts
from tagwright.kernels.sparse import Csr, Indices
from tagwright.kernels.text import (
    EMOJI,
    HALF_FLAG,
    INVISIBLE,
    LETTER,
    MARK,
    SEPARATOR,
    TITLE_BIT,
    UNKNOWN,
    UNSPACED,
    Terms,
    Words,
    extract_terms,
    find_words,
    pack_character,
)
from tagwright.kernels.tfidf import ABSENT, TermTable, document_frequencies, index_terms, tfidf_rows

TFIDF = "tfidf"

_MIN_IDF = 0.1
"""The IDF of a term that every post has. It is above 0, so that a corpus of one post still has features."""
_FEW_TEXTS = 8
_CHARACTERS_FOR_FUNCTION_WORDS = 200_000
_MIN_LANGUAGE_SHARE = 0.2
"""A rarer language's function words keep their weight, or one German post would lower the English "war"."""
_CHUNK_CHARACTERS = 1 << 19

# By range, not by category, so that characters newer than Python's Unicode tables are covered too.
_SPECIAL_RANGES = (
    (0x0640, 0x0640, INVISIBLE),  # the Arabic tatweel, which only stretches a word
    (0x200B, 0x200B, SEPARATOR),  # the zero-width space
    (0x2300, 0x23FF, EMOJI),
    (0x2600, 0x27BF, EMOJI),
    (0x2B00, 0x2BFF, EMOJI),
    (0xFE00, 0xFE0F, INVISIBLE),  # variation selectors
    (0x1F1E6, 0x1F1FF, HALF_FLAG),
    (0x1F3FB, 0x1F3FF, INVISIBLE),  # skin tones
    (0x1F000, 0x1FAFF, EMOJI),
    (0x20000, 0x3FFFF, UNSPACED),  # rare Han
    (0xE0100, 0xE01EF, INVISIBLE),  # variation selectors
)
_UNSPACED_SCRIPTS = (
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1100, 0x11FF),  # Hangul letters
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x3000, 0xA4CF),  # kana, Bopomofo, Han, Yi
    (0xA980, 0xA9FF),  # Javanese, Myanmar
    (0xAA60, 0xAADF),  # Myanmar, Tai Viet
    (0xAC00, 0xD7FF),  # Hangul: it has spaces, but joins particles and compounds to a word
    (0xF900, 0xFAFF),  # Han
    (0x1AFF0, 0x1B16F),  # kana
)

# The class and the folded form of each character. It is filled in as characters are met, since all of
# Unicode would take seconds. Threads that race write the same values.
_character_tables = {folding: np.zeros(sys.maxunicode + 1, np.uint64) for folding in Folding}


@dataclass(frozen=True)
class TfidfConfig:
    """The constants of TF-IDF. A model stores its own, so that new defaults leave old models as they are.

    Attributes:
        title_share: The title block's share of a row's squared length.
        prefix_letters: A longer word also counts as this many of its first letters: a crude stemmer.
        suffix_letters: A longer word also counts as this many of its last letters: the head of a compound.
        lead_words: This many of a text's first words stand in for a missing title.
        small_corpus: With fewer posts than this, terms that occur in only one post are kept, and function
            words weigh less.
        folding: Which spellings are one word.
    """

    title_share: Annotated[float, Stored("title_share")] = 0.3
    prefix_letters: Annotated[int, Stored("prefix_letters")] = 5
    suffix_letters: Annotated[int, Stored("suffix_letters")] = 6
    lead_words: Annotated[int, Stored("lead_words")] = 20
    small_corpus: Annotated[int, Stored("small_corpus")] = 2000
    folding: Annotated[Folding, Stored("folding")] = Folding.VARIANTS

    def extract_terms(self, texts: list[str]) -> Terms:
        """Return the terms of some posts, given their titles and texts alternately."""
        words = split_texts(texts, self.folding)
        return extract_terms(words, self.prefix_letters, self.suffix_letters, self.lead_words)

    def find_function_terms(self, posts: Posts, parts: Parts[Posts]) -> Hashes:
        """Return the terms that function words alone make, at the starts of posts in a common language."""
        tags = {fold_variants(tag.casefold(), self.folding) for tag in chain.from_iterable(posts.tag_lists())}
        find = partial(self._find_in_part, tags, _CHARACTERS_FOR_FUNCTION_WORDS // max(len(posts), 1))
        found = list(chain.from_iterable(parts.map(find)))
        counts, min_posts = Counter(language for language, _ in found), _MIN_LANGUAGE_SHARE * len(posts)
        common = (hashes for language, hashes in found if counts[language] >= min_posts)
        return np.concatenate([np.empty(0, np.uint64), *common])

    def _find_in_part(self, tags: set[str], length: int, posts: Posts) -> list[tuple[str, Hashes]]:
        """Return each post's language, and the terms of the function words in its first characters."""
        pairs = zip(posts.strings("title"), posts.strings("text"), strict=True)
        found = (find_function_runs(f"{title} {text}"[:length], tags, self.folding) for title, text in pairs)
        return [
            (language, self.extract_terms([text for run in runs for text in (run, "")]).hashes)
            for language, runs in found
        ]


@register_view
@dataclass(frozen=True)
class TfidfView(View):
    """One sparse row of length 1 for each post, in two blocks of columns.

    The first block has the terms of the title and the text: words, the beginnings and ends of long words, and
    pairs of adjacent characters in scripts without spaces. A beginning or an end is the same term as the word
    that it spells, so "breads" meets "bread". The second block has the title's terms again, with every pair
    of adjacent words. A term that occurs c times in a post, and in d of n training posts, weighs
    `(1 + ln c) * (0.1 + ln((1 + n) / (1 + d)))`. Each block is then scaled to its share of the row.

    A few posts cannot show that "my" or "why not" tells nothing of a topic, so such words would give sure
    tags to a post on any other. Below `small_corpus` posts, their IDF is multiplied by `n / small_corpus`.

    Attributes:
        config: The constants that it was fitted with.
        table: Maps a term's hash to its column. The commonest terms come first, to share cache lines.
        idf: (columns,).
        title_start: The first column of the title block.
    """

    provides = (TFIDF,)
    prefix = "tfidf"
    reads_text = True

    config: Annotated[TfidfConfig, Stored("recipe")]
    table: Annotated[TermTable, Stored("table")]
    idf: Annotated[Floats, Stored("idf")]
    title_start: Annotated[int, Stored("title_start")]

    @classmethod
    def fit(cls, dataset: Dataset, spec: ViewSpec, runtime: Runtime) -> tuple[Self, ViewFeatures] | None:
        if TFIDF not in spec.names or dataset.posts.features is not None:
            return None
        # With no tagged posts, the untagged ones tell feedback which words are common.
        view, matrix = cls.fit_posts(dataset.posts or dataset.background, TfidfConfig(), runtime)
        if isinstance(matrix, RemoteMatrix) and (dataset.posts.has(VECTOR) or not len(dataset)):
            matrix = matrix.fetch()  # The posts' vectors are here, and are about to be appended.
        return view, {TFIDF: matrix if len(dataset) else matrix.slice(range(0))}

    @classmethod
    def fit_posts(cls, posts: Posts, config: TfidfConfig, runtime: Runtime) -> tuple[Self, Any]:
        """Choose the columns and their weights.

        Returns:
            The view, and the (posts, columns) `Csr`, or a `RemoteMatrix` if the texts are on a cluster.
        """
        parts, counter = split_posts(posts, runtime), TermCounter()
        with runtime.progress("Counting words", len(parts)) as advance:

            def collect(counts: TermCounts) -> None:
                counter.add(counts)
                advance(1)

            terms = parts.derive(partial(_index_part, config), collect)
            hashes, post_counts = counter.find_common(1 if len(posts) < config.small_corpus else 2, runtime)
        order = np.lexsort((hashes, ~post_counts, hashes >= TITLE_BIT))
        hashes, post_counts = hashes[order], post_counts[order].astype(np.int64)
        idf = (_MIN_IDF + np.log((1 + len(posts)) / (1 + post_counts))).astype(np.float32)
        if len(posts) < config.small_corpus:
            is_function = np.isin(hashes, config.find_function_terms(posts, parts))
            idf[is_function] = np.maximum(idf[is_function] * (len(posts) / config.small_corpus), _MIN_IDF)
        view = cls(config, index_terms(hashes)[0], idf, int(np.count_nonzero(hashes < TITLE_BIT)))
        shape = len(posts), len(idf)
        return view, terms.stack(view._weigh_part, shape, int(post_counts.sum()), "Weighing words")

    def transform(self, posts: Posts, earlier: ViewFeatures, runtime: Runtime) -> ViewFeatures:
        return {TFIDF: self.vectorize(posts, runtime)}

    def vectorize(self, posts: Posts, runtime: Runtime) -> Csr:
        """Return the (posts, columns) matrix. Terms that were not seen in training are ignored."""
        return Csr.stack(runtime.map(self._weigh_texts, list(text_chunks(posts))))

    @cached_property
    def n_counted(self) -> float:
        """Roughly how many posts it was fitted to, going by the weight of its rarest terms."""
        return float(2 * np.exp(self.idf.max() - _MIN_IDF) - 1) if len(self.idf) else 0.0

    def count_posts(self, hashes: Hashes) -> Floats:
        """Return roughly how many of those posts had each term."""
        columns, counts = self.table.find(hashes), np.zeros(len(hashes), np.float32)
        found = columns != ABSENT
        counts[found] = (1 + self.n_counted) * np.exp(_MIN_IDF - self.idf[columns[found]]) - 1
        return counts

    def _weigh_texts(self, texts: list[str]) -> Csr:
        terms = self.config.extract_terms(texts)
        return self._weigh(terms.indptr, self.table.find(terms.hashes))

    def _weigh_part(self, part: "_PartTerms") -> Csr:
        return self._weigh(part.indptr, self.table.find(part.hashes).take(part.term_ids))

    def _weigh(self, indptr: Offsets, columns: Indices) -> Csr:
        return tfidf_rows(indptr, columns, self.idf, self.title_start, float(self.config.title_share))


class _PartTerms(NamedTuple):
    """Some posts' terms, as indices into their distinct `hashes`. With these, no text is split twice."""

    indptr: Offsets
    term_ids: Indices
    hashes: Hashes


def _index_part(config: TfidfConfig, posts: Posts) -> tuple[_PartTerms, TermCounts]:
    chunks = list(map(config.extract_terms, text_chunks(posts)))
    indptr = to_offsets(np.concatenate([np.diff(chunk.indptr) for chunk in chunks]))
    table, term_ids = index_terms(np.concatenate([chunk.hashes for chunk in chunks]))
    post_counts = document_frequencies(indptr, term_ids, len(table.hashes))
    return _PartTerms(indptr, term_ids, table.hashes), TermCounts.build(table.hashes, post_counts)


def text_chunks(posts: Posts) -> Iterator[list[str]]:
    """Yield the posts' titles and texts alternately, in one or more lists that each need little memory."""
    chunk: list[str] = []
    n_characters = 0
    for title, text in zip(posts.strings("title"), posts.strings("text"), strict=True):
        if n_characters >= _CHUNK_CHARACTERS:
            yield chunk
            chunk, n_characters = [], 0
        chunk += title, text
        n_characters += len(title) + len(text)
    yield chunk


def split_texts(texts: Iterable[str], folding: Folding = Folding.VARIANTS) -> Words:
    """Split texts into words. This takes 30 bytes a character, so give it a large corpus in chunks."""
    given = tuple(texts)
    return (_split_few_texts if len(given) <= _FEW_TEXTS else _split_texts)(given, folding)


def _split_texts(texts: tuple[str, ...], folding: Folding) -> Words:
    normal, table = list(map(normalise, texts)), _character_tables[folding]
    indptr = np.array([0, *accumulate(map(len, normal))], np.int64)
    codes = np.frombuffer("".join(normal).encode("utf-32-le", "surrogatepass"), np.uint32)
    while (words := find_words(indptr, codes, table)) is None:  # Some characters are met for the first time.
        for code in set(codes[table[codes] == UNKNOWN].tolist()):
            folded = fold_character(chr(code), folding)
            table[code] = pack_character(classify_character(folded[0]) if folded else INVISIBLE, folded)
    return words


# A view and then some sources split the same queries' titles and texts. None of them changes the words.
_split_few_texts = lru_cache(maxsize=1)(_split_texts)


def normalise(text: str) -> str:
    """Remove differences of width, ligature and composition."""
    # NFKC alone would spell Java™ as JavaTM.
    return text if text.isascii() else unicodedata.normalize("NFKC", text.replace("™", " "))


def fold_character(character: str, folding: Folding) -> str:
    """Return the letters that stand for a character of a normalised text. An optional mark has none."""
    # Unicode's folding leaves the dot of the Turkish İ behind, so that İzmir would differ from izmir.
    return "i" if character == "İ" else fold_variants(character.casefold(), folding)


def classify_character(character: str) -> int:
    """Return what a character is to the tokeniser, such as `LETTER` or `SEPARATOR`."""
    code = ord(character)
    for first, last, kind in _SPECIAL_RANGES:
        if first <= code <= last:
            return kind
    category = unicodedata.category(character)
    if category[0] in "LN":
        return UNSPACED if any(first <= code <= last for first, last in _UNSPACED_SCRIPTS) else LETTER
    if category[0] == "M":
        return MARK
    return INVISIBLE if category == "Cf" else SEPARATOR
