"""How alike two tags' posts are. Each tag is compared with a few near ones, never with all."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from tagwright.arrays import Doubles, Floats, Ids, Offsets
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.kernels.retrieval import build_inverted_index, search_index
from tagwright.kernels.sparse import Csr, normalise_rows
from tagwright.kernels.top_k import TopK, sort_top_k
from tagwright.kernels.two_sample import TWO_SAMPLE_FEATURES, RowSets, compare_sets, find_markers
from tagwright.tools.synonyms.traits import Traits, numbered

_MARKS = 32
_NEIGHBOURS = 12
_POSTINGS_READ = 4000
_JOB = 20_000
_ENTRIES_AT_ONCE = 5_000_000
_SHOWN = 3

Measures = dict[str, Doubles]
"""Named columns, with a row for each pair."""


@dataclass(frozen=True)
class Usage:
    traits: Traits
    sets: RowSets
    marks: TopK
    """For each tag, the traits that most set its posts apart."""
    users: Csr
    """(tags, users)"""
    items: Csr

    @classmethod
    def of(cls, posts: Posts, runtime: Runtime) -> Self:
        vocabulary = Vocabulary.build(posts.tag_lists())
        given = vocabulary.encode(posts.tag_lists())
        with runtime.progress("Counting words", None):
            traits = Traits.of(posts, given, [vocabulary.name(tag) for tag in range(len(vocabulary))])
            members = given.transpose()
            counts = Csr.from_scipy(members.to_scipy() @ traits.rows.to_scipy())
        sets = RowSets(traits.rows, members, counts, traits.rows.column_counts() / len(posts), traits.names)
        marks = TopK.empty(members.height, _MARKS)
        jobs = runtime.chunks(members.height, _JOB)
        runtime.map(lambda tags: find_markers(sets, tags.start, tags.stop, marks), jobs, "Describing tags")
        sort_top_k(marks)
        return cls(traits, sets, marks, *(_of_tags(members, posts, field) for field in ("user", "item")))

    @property
    def posts(self) -> Offsets:
        return self.sets.members.lengths()

    def neighbours(self, runtime: Runtime) -> Ids:
        """(pairs, 2): each tag with those whose marks are most like its own."""
        from scipy import sparse

        tags, places = np.nonzero(self.marks.ids >= 0)
        cells = (self.marks.scores[tags, places], (tags, self.marks.ids[tags, places]))
        width = self.sets.rows.width
        profiles = normalise_rows(Csr.from_scipy(sparse.coo_array(cells, (len(self.posts), width))), width)
        index = build_inverted_index(profiles)
        near = np.concatenate(
            runtime.map(
                lambda tags: search_index(index, profiles.slice(tags), _POSTINGS_READ, _NEIGHBOURS + 1).ids,
                runtime.chunks(profiles.height, _JOB),
                "Finding similar tags",
            )
        )
        tags, places = np.nonzero(near >= 0)
        return distinct_pairs(np.column_stack([tags, near[tags, places]]))

    def measures(self, pairs: Ids, runtime: Runtime) -> Measures:
        table: Floats = np.zeros((len(pairs), len(TWO_SAMPLE_FEATURES)), np.float32)
        jobs = [slice(job.start, job.stop) for job in runtime.chunks(len(pairs), _JOB)]
        runtime.map(
            lambda job: compare_sets(self.sets, self.marks.ids, pairs[job], table[job]), jobs, "Comparing"
        )
        return dict(zip(TWO_SAMPLE_FEATURES, table.T.astype(np.float64), strict=True)) | {
            "same_users": _share_in_common(self.users, pairs),
            "same_items": _share_in_common(self.items, pairs),
        }

    def distinct(self, values: Csr) -> Doubles:
        """How many users, or items, each tag has. A post without one counts as one more."""
        counts: Doubles = values.lengths() + self.posts - values.to_scipy().sum(axis=1, dtype=np.float64)
        return counts

    def in_common(self, a: int, b: int) -> dict[str, list[str]]:
        """The names of the traits that most mark both tags, by kind."""
        ours, theirs = (self.marks.ids[tag].tolist() for tag in (a, b))
        both = sorted(
            {*ours} & {*theirs} - {-1}, key=lambda column: ours.index(column) + theirs.index(column)
        )
        kinds = defaultdict(list)
        for kind, name in dict.fromkeys(map(self.traits.described, both)):
            kinds[kind].append(name)
        return {kind: names[:_SHOWN] for kind, names in kinds.items()}


def distinct_pairs(pairs: Ids) -> Ids:
    """In order, each with its lower tag first, and none of a tag with itself."""
    ordered = np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1).astype(np.int64)
    keys = np.unique(ordered[:, 0] << 32 | ordered[:, 1])
    return np.column_stack([keys >> 32, keys & 0xFFFFFFFF]).astype(np.int32)


def _of_tags(members: Csr, posts: Posts, field: str) -> Csr:
    return Csr.from_scipy(members.to_scipy() @ numbered(posts.strings(field))[1].to_scipy())


def _share_in_common(sets: Csr, pairs: Ids) -> Doubles:
    """Of the smaller of each pair's rows."""
    rows = sets.to_scipy().astype(np.bool_)
    parts = np.array_split(pairs, 1 + sets.lengths()[pairs].sum() // _ENTRIES_AT_ONCE)
    common = np.concatenate([rows[part[:, 0]].multiply(rows[part[:, 1]]).sum(axis=1) for part in parts])
    shares: Doubles = common / (1 + sets.lengths()[pairs].min(axis=1))
    return shares
