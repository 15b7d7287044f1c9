"""Tags that may be mistakes."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from tagwright.core.posts import Posts
from tagwright.core.vocabulary import Vocabulary, tag_key
from tagwright.kernels.sparse import Csr
from tagwright.tools.inspect import lookalikes
from tagwright.tools.inspect.findings import Finding, finding
from tagwright.tools.inspect.measures import uses_of

_LOOKALIKES = (
    ("tag_joiners", "tags that differ only in hyphens, spaces or the like", lookalikes.joined_differently),
    ("tag_plurals", "tags beside what may be their plural", lookalikes.plurals),
    ("tag_typos", "rare tags that are one letter from a far commoner tag", lookalikes.typos),
)


def tag_findings(posts: Posts, vocabulary: Vocabulary, tags: Csr) -> Iterator[Finding]:
    yield _merged_spellings(posts, vocabulary)
    uses = uses_of(tags)
    counts = _counts(vocabulary, uses)
    listed = _counts(vocabulary, uses[: vocabulary.n_listed])
    for kind, message, find in _LOOKALIKES:
        # A vocabulary that lists two tags means them to be two.
        groups = [group for group in find(counts) if not all(tag in listed for tag in group)]
        yield _of_tags(kind, message, groups, counts)
    if vocabulary.n_listed:
        unlisted = [[tag] for tag in counts if tag not in listed]
        yield _of_tags("unlisted_tags", "tags that the vocabulary does not list", unlisted, counts)
        old = _counts(vocabulary, uses * vocabulary.deprecated)
        yield _of_tags("deprecated_tags", "deprecated tags in use", [[tag] for tag in old], old)


def unseen_tags(test: Posts, vocabulary: Vocabulary, tags: Csr) -> Finding:
    tested = Vocabulary.build(test.tag_lists())
    counts = _counts(tested, uses_of(tested.encode(test.tag_lists())))
    seen = np.append(uses_of(tags) > 0, False)[vocabulary.index.find_all(list(counts))]
    unseen = [[tag] for tag, known in zip(counts, seen, strict=True) if not known]
    share = sum(counts[tag] for (tag,) in unseen) / max(1, sum(counts.values()))
    message = f"test tags that no training post has ({share:.1%} of the test's uses of tags)"
    return _of_tags("unseen_test_tags", message, unseen, counts)


def _merged_spellings(posts: Posts, vocabulary: Vocabulary) -> Finding:
    counts = Counter(chain.from_iterable(posts.tag_lists()))
    number_of = dict(zip(counts, vocabulary.index.find_all(list(counts)).tolist(), strict=True))
    groups = lookalikes.grouped(counts, lambda tag: (number_of[tag], tag_key(tag)))
    return _of_tags("tag_cases", "tags whose spellings, such as in capitals, count as one", groups, counts)


def _counts(vocabulary: Vocabulary, uses: np.ndarray) -> dict[str, int]:
    used = np.flatnonzero(uses)
    return dict(zip(map(vocabulary.name, used.tolist()), uses[used].tolist(), strict=True))


def _of_tags(kind: str, message: str, groups: lookalikes.Groups, counts: Mapping[str, int]) -> Finding:
    """The commonest come first, both among the groups and within each."""

    def show(group: list[str]) -> list[dict[str, object]]:
        return [{"tag": tag, "posts": counts[tag]} for tag in sorted(group, key=lambda tag: -counts[tag])]

    return finding(kind, message, sorted(groups, key=lambda group: -sum(counts[tag] for tag in group)), show)
