"""List the tags of a vocabulary, and keep training to them, as the setting `vocabulary_only` asks."""

from collections import Counter
from itertools import chain

from tagwright.core.posts import Posts
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import TagEntry, TagIndex, Vocabulary, tag_key
from tagwright.errors import SettingsError
from tagwright.io.inputs import quote
from tagwright.methods.settings import Settings, Untagged

_N_EXAMPLES = 3


def drop_unlisted_tags(
    posts: Posts, entries: list[TagEntry], settings: Settings
) -> tuple[Posts, Untagged, list[str]]:
    """Take the tags that the vocabulary lacks off the posts, if the settings ask for that.

    A post that loses every tag was tagged by someone who found that no listed tag fits. Training without such
    posts would make every score too high.

    Returns:
        The posts, what a post without tags means among them, and notes for the user.
    """
    if not settings.vocabulary_only:
        return posts, settings.untagged, []
    if not entries:
        raise SettingsError("--vocabulary-only needs the list of allowed tags; name it with --vocabulary")
    given = posts.tag_lists()
    counts = Counter(chain.from_iterable(given))
    tag_ids = TagIndex.build(entries).find_all([*counts])
    unlisted = {tag for tag, tag_id in zip(counts, tag_ids, strict=True) if tag_id == UNKNOWN}
    if not unlisted:
        return posts, settings.untagged, []

    kept = [tuple(tag for tag in tags if tag not in unlisted) for tags in given]
    n_untagged = sum(not tags for tags in given)
    n_emptied = sum(not tags for tags in kept) - n_untagged
    commonest = [tag for tag, _ in counts.most_common() if tag in unlisted][:_N_EXAMPLES]
    notes = [
        f"Tags of the posts left out, since the vocabulary lacks them: {len({*map(tag_key, unlisted)}):,}, "
        f"such as {', '.join(map(quote, commonest))}."
        + (f" Posts that had no other tag: {n_emptied:,}." if n_emptied else "")
    ]
    posts = posts.with_column("tags", kept)
    # Where most posts without tags never had any, it is for the data to tell which ones no tag fits.
    if settings.untagged != "auto" or n_emptied < max(n_untagged, 1):
        return posts, settings.untagged, notes
    if n_untagged and posts.features is None:
        notes.append(f"Left out of training: {n_untagged:,} of {len(posts):,} posts that never had tags.")
        posts = posts.take([row for row, tags in enumerate(given) if tags])
    return posts, "none", notes


def list_entries(vocabulary: Vocabulary) -> list[TagEntry]:
    """Rebuild the rows of the vocabulary files that a model was trained with."""

    def refer_to(tag_id: int) -> str:
        return vocabulary.identifier(tag_id) or vocabulary.name(tag_id)

    return [
        TagEntry(
            vocabulary.name(tag_id),
            vocabulary.description(tag_id),
            vocabulary.aliases(tag_id),
            tuple(map(refer_to, vocabulary.parents.row(tag_id).tolist())),
            vocabulary.identifier(tag_id),
            vocabulary.notation(tag_id),
            vocabulary.labels(tag_id),
            bool(vocabulary.deprecated[tag_id]),
            vocabulary.group(tag_id),
        )
        for tag_id in range(vocabulary.n_listed)
    ]
