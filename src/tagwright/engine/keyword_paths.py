"""Where each tag stands in a photographer's tree of keywords, so that it is written back in that place.

A vocabulary's `parents` do not serve for this. They would make a tag of every ancestor, and they cannot tell
two branches of one name apart. So a model keeps whole paths, which play no part in ranking.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from tagwright.core.media import PATH_SEPARATOR
from tagwright.core.posts import KEYWORD_PATHS, Posts
from tagwright.core.strings import UNKNOWN, Strings
from tagwright.core.vocabulary import TagEntry, Vocabulary, tag_key
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.io.limits import MAX_DEPTH
from tagwright.storage.feedback_rows import Edit


def add_keyword_paths(
    vocabulary: Vocabulary,
    posts: Posts,
    entries: Iterable[TagEntry],
    earlier: Iterable[str] = (),
    edits: Collection[Edit] = (),
) -> Vocabulary:
    """Give each tag its paths: those of the posts, or else of the entries, or else of an earlier model.

    Args:
        vocabulary: A new model's tags.
        posts: The posts that it was trained on.
        entries: The rows of its vocabulary files.
        earlier: The `list_keyword_paths` of the model that it replaces.
        edits: That model's tag edits. A renamed tag is trained under its first name, but a path may end in
            any of its names.
    """
    in_posts = posts.tag_lists(KEYWORD_PATHS) if posts.has(KEYWORD_PATHS) else ()
    in_entries = (path for entry in entries for path in entry.keyword_paths)
    # Sorted, so that in a tie the deeper path wins, whatever the order of the posts.
    counts = Counter(
        sorted(chain.from_iterable(in_posts), key=lambda path: (-path.count(PATH_SEPARATOR), path))
    )
    by_tag: dict[int, Counter[str]] = {}
    for source in (Counter(earlier), Counter(in_entries), counts):
        by_tag |= _count_ancestors(source, vocabulary, edits) if source else {}
    # A tag that mostly stands at the top level is written there.
    ranked = {tag_id: [path for path, _ in uses.most_common()] for tag_id, uses in by_tag.items()}
    nested = {tag_id: json.dumps([*filter(None, paths)]) for tag_id, paths in ranked.items() if paths[0]}
    stored = Strings.build(nested.get(tag_id, "") for tag_id in range(len(vocabulary))) if nested else None
    return replace(vocabulary, ancestors=stored)


def list_keyword_paths(vocabulary: Vocabulary) -> list[str]:
    """Return all the paths that a model keeps."""
    return [
        ancestors + PATH_SEPARATOR + vocabulary.name(tag_id)
        for tag_id in range(len(vocabulary.ancestors or ()))
        for ancestors in _load_ancestors(vocabulary, tag_id)
    ]


def choose_keyword_paths(
    vocabulary: Vocabulary, tag_ids: dict[str, int], held: Sequence[str], language: str | None
) -> dict[str, str]:
    """Return the path of each of one file's keywords that is nested.

    Of several paths, choose the one with the most ancestors that the file has too, and then the commonest.

    Args:
        vocabulary: The model's tags.
        tag_ids: The id of each keyword, or `UNKNOWN`.
        held: The paths that the file has already.
        language: The language in which to name a vocabulary's parents.
    """
    related = {tag_key(name) for path in (*held, *tag_ids) for name in path.split(PATH_SEPARATOR)}
    paths = {}
    for name, tag_id in tag_ids.items():
        choices = _load_ancestors(vocabulary, tag_id) or [_join_parents(vocabulary, tag_id, language)]
        best = max(choices, key=lambda path: len(related & {*map(tag_key, path.split(PATH_SEPARATOR))}))
        if best and PATH_SEPARATOR not in name:  # A name with a separator is a path already.
            paths[name] = best + PATH_SEPARATOR + name
    return paths


def _count_ancestors(
    counts: Counter[str], vocabulary: Vocabulary, edits: Collection[Edit]
) -> dict[int, Counter[str]]:
    """Group counted paths by their tags, and take the tags' names off them."""
    edited = EditedVocabulary.from_edits(vocabulary, edits)
    parts = [path.rpartition(PATH_SEPARATOR) for path in counts]
    tag_ids = vocabulary.index.find_all([name for _, _, name in parts]).tolist()
    by_tag: dict[int, Counter[str]] = defaultdict(Counter)
    for (ancestors, _, name), tag_id, count in zip(parts, tag_ids, counts.values(), strict=True):
        by_tag[edited.find(name) if tag_id == UNKNOWN else tag_id][ancestors] += count
    return {tag_id: uses for tag_id, uses in by_tag.items() if 0 <= tag_id < len(vocabulary)}


def _load_ancestors(vocabulary: Vocabulary, tag_id: int) -> list[str]:
    stored = vocabulary.ancestors
    return list(json.loads(stored[tag_id] or "[]")) if stored and 0 <= tag_id < len(stored) else []


def _join_parents(vocabulary: Vocabulary, tag_id: int, language: str | None) -> str:
    """Return the path above a tag of a table or a thesaurus, by way of each tag's first parent."""
    line = [tag_id]
    while 0 <= line[-1] < vocabulary.n_listed and len(line) <= MAX_DEPTH:
        if not (
            parents := [parent for parent in vocabulary.parents.row(line[-1]).tolist() if parent not in line]
        ):
            break
        line.append(parents[0])
    return PATH_SEPARATOR.join(vocabulary.label(parent, language) for parent in line[:0:-1])
