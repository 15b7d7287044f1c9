"""How alike two tags' posts are.

A post has binary features: its tags, its words, its title's words, its item and its ready features. A tag's
profile is the few features that most set its posts apart, and the tag is compared only with the tags whose
profiles are nearest. Synonyms have those features at the same rates, where a sibling or a narrower kind has
one of its own. Posts with both tags are left out, since they would make any two tags look alike.

This misses synonyms whose posts each use their own tag's word, such as `aubergine` and `eggplant`, because
siblings look the same.
"""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from tagwright.arrays import Doubles, Floats, Ids
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.text import split_texts, text_chunks
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, normalise_rows
from tagwright.kernels.top_k import TopK, sort_top_k
from tagwright.kernels.two_sample import TWO_SAMPLE_FEATURES, RowSets, compare_sets, find_markers

Columns = dict[str, Doubles]
"""Named arrays with a value for each pair of tags."""

_PROFILE_SIZE = 32
_N_NEIGHBOURS = 12
_MAX_POSTINGS = 4000
_JOB_SIZE = 20_000
_MAX_ENTRIES_AT_ONCE = 5_000_000
_N_FEATURES_SHOWN = 3
_SUFFIX = re.compile(r"(?<=...)(?:ings?|ied|ies|ed|es|e|(?<!s)s|y)$")
_MAX_STEM_LENGTH = 7  # Beyond English endings, a word's start stands for it, which suits most languages.


class TagUsage:
    """The features of each tag's posts, and each tag's profile.

    Attributes:
        tags: The name of each tag.
        n_posts: (n_tags,) The number of posts that have each tag.
        users: (n_tags, n_users) How many of a tag's posts each user has.
        items: (n_tags, n_items) The same for items.
    """

    def __init__(self, posts: Posts, runtime: Runtime) -> None:
        vocabulary = Vocabulary.build(posts.tag_lists())
        self.tags = [vocabulary.name(tag) for tag in range(len(vocabulary))]
        post_tags = vocabulary.encode(posts.tag_lists())
        tag_posts = post_tags.transpose()
        self.n_posts, self.tags_per_post = tag_posts.lengths(), len(post_tags.indices) / len(posts)
        self._item_names, post_items = _one_hot(posts.strings("item"))
        self.items = _multiply(tag_posts, post_items)
        self.users = _multiply(tag_posts, _one_hot(posts.strings("user"))[1])

        self._stemmer = _Stemmer()
        with runtime.progress("Counting words", None):
            features, name_features = self._build_features(posts, post_tags, post_items)
            counts, rates = _multiply(tag_posts, features), features.column_counts() / len(posts)
        self._sets = RowSets(features, tag_posts, counts, rates, name_features)
        self._profiles = TopK.empty(len(self.tags), _PROFILE_SIZE)
        jobs = runtime.chunks(len(self.tags), _JOB_SIZE)
        runtime.map(
            lambda job: find_markers(self._sets, job.start, job.stop, self._profiles), jobs, "Describing tags"
        )
        sort_top_k(self._profiles)

    def find_neighbours(self, runtime: Runtime) -> Ids:
        """Return (n_pairs, 2) tag ids: each tag with those whose profiles have the highest cosines."""
        tag_ids, slots = np.nonzero(self._profiles.ids >= 0)
        cells = (self._profiles.scores[tag_ids, slots], (tag_ids, self._profiles.ids[tag_ids, slots]))
        n_features = self._sets.rows.width
        profiles = Csr.from_scipy(sparse.coo_array(cells, (len(self.tags), n_features)))
        profiles = normalise_rows(profiles, n_features)
        index = build_inverted_index(profiles)
        neighbours = np.concatenate(
            runtime.map(
                lambda job: search_index(index, profiles.slice(job), _MAX_POSTINGS, _N_NEIGHBOURS + 1).ids,
                runtime.chunks(len(self.tags), _JOB_SIZE),
                "Finding similar tags",
            )
        )
        tag_ids, slots = np.nonzero(neighbours >= 0)
        return deduplicate_pairs(np.column_stack([tag_ids, neighbours[tag_ids, slots]]))

    def compare_pairs(self, pairs: Ids, runtime: Runtime) -> Columns:
        """Return the `TWO_SAMPLE_FEATURES` of (n_pairs, 2) tag ids, and their users' and items' overlap."""
        table: Floats = np.zeros((len(pairs), len(TWO_SAMPLE_FEATURES)), np.float32)
        jobs = [slice(job.start, job.stop) for job in runtime.chunks(len(pairs), _JOB_SIZE)]
        runtime.map(
            lambda job: compare_sets(self._sets, self._profiles.ids, pairs[job], table[job]),
            jobs,
            "Comparing",
        )
        return dict(zip(TWO_SAMPLE_FEATURES, table.T.astype(np.float64), strict=True)) | {
            "same_users": _compute_overlap(self.users, pairs),
            "same_items": _compute_overlap(self.items, pairs),
        }

    def count_distinct(self, owners: Csr) -> Doubles:
        """Count each tag's distinct `users` or `items`. A post without one counts as one more."""
        counts: Doubles = owners.lengths() + self.n_posts - owners.to_scipy().sum(axis=1, dtype=np.float64)
        return counts

    def find_common_features(self, a: int, b: int) -> dict[str, list[str]]:
        """Return the names of the features that are highest in both tags' profiles, by kind."""
        of_a, of_b = self._profiles.ids[a].tolist(), self._profiles.ids[b].tolist()
        common = sorted({*of_a} & {*of_b} - {-1}, key=lambda column: of_a.index(column) + of_b.index(column))
        by_kind = defaultdict(list)
        for kind, name in dict.fromkeys(map(self._describe_feature, common)):
            by_kind[kind].append(name)
        return {kind: names[:_N_FEATURES_SHOWN] for kind, names in by_kind.items()}

    def _build_features(self, posts: Posts, post_tags: Csr, post_items: Csr) -> tuple[Csr, Csr]:
        """Return the (n_posts, n_features) features, and the (n_tags, n_features) words of the tags' names.

        The columns are the tags, then two for each stem (anywhere, and in the title), then the items, and
        last the ready features.
        """
        chunks = []
        for texts in text_chunks(posts):  # Titles and texts alternate.
            text_ids, stem_ids = self._stemmer.stem_texts(texts)
            in_title = text_ids % 2 == 0
            rows = np.r_[text_ids, text_ids[in_title]] // 2
            columns = np.r_[2 * stem_ids, 2 * stem_ids[in_title] + 1]
            chunks.append(Csr.from_pairs(rows, columns, len(texts) // 2, 0))
        tag_ids, stem_ids = self._stemmer.stem_texts(self.tags)
        blocks = [post_tags, Csr.stack(chunks)._replace(width=2 * len(self._stemmer.words)), post_items]
        if posts.features is not None:
            blocks.append(posts.features.where(posts.features.values > 0))
        features = Csr.from_scipy(sparse.hstack([block.to_scipy() for block in blocks], format="csr"))
        name_features = Csr.from_pairs(tag_ids, len(self.tags) + 2 * stem_ids, len(self.tags), features.width)
        return features._replace(values=np.ones_like(features.values)), name_features

    def _describe_feature(self, column: int) -> tuple[str, str]:
        if column < len(self.tags):
            return "tags", self.tags[column]
        if (column := column - len(self.tags)) < 2 * len(self._stemmer.words):
            return "words", self._stemmer.words[column // 2]
        if (column := column - 2 * len(self._stemmer.words)) < len(self._item_names):
            return "items", self._item_names[column]
        return "features", str(column - len(self._item_names))


class _Stemmer:
    """Numbers words by their stems, and keeps the shortest word of each stem to show as evidence."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._id_by_hash: dict[int, int] = {}
        self._id_by_stem: dict[str, int] = {}

    def stem_texts(self, texts: Sequence[str]) -> tuple[Ids, Ids]:
        """Return, for each word of the texts, the index of its text and the id of its stem."""
        words = split_texts(texts)
        hashes, firsts, inverse = np.unique(words.hashes, return_index=True, return_inverse=True)
        for word_hash, first in zip(hashes.tolist(), firsts.tolist(), strict=True):
            if word_hash not in self._id_by_hash:
                codes = words.codes[words.starts[first] : words.ends[first]]
                self._id_by_hash[word_hash] = self._add_word("".join(map(chr, codes.tolist())))
        stem_ids = np.array([self._id_by_hash[word_hash] for word_hash in hashes.tolist()], np.int32)
        return np.arange(len(texts), dtype=np.int32).repeat(np.diff(words.indptr)), stem_ids[inverse]

    def _add_word(self, word: str) -> int:
        stem = _SUFFIX.sub("", word, count=1)[:_MAX_STEM_LENGTH] if word.isalpha() else word
        stem_id = self._id_by_stem.setdefault(stem, len(self.words))
        if stem_id == len(self.words):
            self.words.append(word)
        elif len(word) < len(self.words[stem_id]):
            self.words[stem_id] = word
        return stem_id


def deduplicate_pairs(pairs: Ids) -> Ids:
    """Return the distinct pairs in order, each with its lower id first, and none of a tag with itself."""
    ordered = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1).astype(np.int64)
    keys = np.unique(ordered[:, 0] << 32 | ordered[:, 1])
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32)


def _one_hot(cells: Sequence[str]) -> tuple[list[str], Csr]:
    """Return the distinct values, and a (n_cells, n_values) matrix with an empty row for an empty cell."""
    ids = {value: index for index, value in enumerate(sorted(set(cells) - {""}))}
    return list(ids), Csr.from_sets(([ids[cell]] if cell else [] for cell in cells), len(ids))


def _multiply(left: Csr, right: Csr) -> Csr:
    return Csr.from_scipy(left.to_scipy() @ right.to_scipy())


def _compute_overlap(owners: Csr, pairs: Ids) -> Doubles:
    """Return the share of the shorter of each pair's rows that is also in the other."""
    rows, lengths = owners.to_scipy().astype(np.bool_), owners.lengths()[pairs]
    batches = np.array_split(pairs, 1 + lengths.sum() // _MAX_ENTRIES_AT_ONCE)
    n_common = np.concatenate(
        [rows[batch[:, 0]].multiply(rows[batch[:, 1]]).sum(axis=1) for batch in batches]
    )
    shares: Doubles = n_common / (1 + lengths.min(axis=1))
    return shares
