"""Propose phrases of posts as new tags: find them, score them, drop the taken ones, and spell the best."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tagwright.arrays import Array, Mask, Offsets
from tagwright.core.posts import EXCLUDED, Posts
from tagwright.core.runtime import Runtime
from tagwright.core.vocabulary import Vocabulary
from tagwright.features.function_words import ENGLISH
from tagwright.features.phrases.candidates import Phrases
from tagwright.features.phrases.counts import PhraseCounts
from tagwright.features.phrases.spelling import Speller
from tagwright.features.phrases.variants import joined_key, strip_inflection, variant_key
from tagwright.feedback.snapshot import Snapshot
from tagwright.feedback.vocabulary import EditedVocabulary
from tagwright.methods.new_tags.existing import TagUsage, TagVariants, list_all_names, list_common_names
from tagwright.methods.new_tags.ranker import score_phrases
from tagwright.methods.new_tags.selection import choose_phrases
from tagwright.methods.new_tags.style import TagStyle

_BATCH_POSTS = 256
_REJECTION_WEIGHT = 6
"""Each rejection of a phrase counts as this many scores of 0, against its own one."""


class NewTag(NamedTuple):
    """A phrase in the collection's style, its probability, and the phrase as the post has it."""

    tag: str
    score: float
    phrase: str


class _Collection(NamedTuple):
    """All that new tags need to know of a model, while its vocabulary is unchanged."""

    counts: PhraseCounts
    usage: TagUsage
    style: TagStyle
    variants: tuple[TagVariants, ...]
    rejected: Array = np.empty(0, np.uint32)
    """The `rejected_phrases` of the feedback, sorted."""


# A large vocabulary takes seconds to index, which a tag from feedback must not cost again.
_trained_variants: WeakKeyDictionary[Vocabulary, TagVariants] = WeakKeyDictionary()
_collections: WeakKeyDictionary[Vocabulary, _Collection] = WeakKeyDictionary()


def propose_new_tags(
    snapshot: Snapshot, posts: Posts, k: int, excluded: Sequence[str], runtime: Runtime
) -> list[list[NewTag]]:
    """Return the best `k` new tags for each post, best first. A post's do not depend on the other posts.

    None is a variant of a tag that the model has or has had, of a known tag, or of an `excluded` one.
    """
    collection = _describe_collection(snapshot)
    if excluded:
        variants = TagVariants.build(excluded, snapshot.vocabulary.folding)
        collection = collection._replace(variants=(*collection.variants, variants))
    if snapshot.overlay and (window := snapshot.overlay.window):
        collection = collection._replace(rejected=np.sort(window.rejected_phrases.indices))
    rows = range(len(posts))
    batches = [posts.take(rows[start : start + _BATCH_POSTS]) for start in rows[::_BATCH_POSTS]]
    return [tags for batch in runtime.map(partial(_propose, collection, k), batches) for tags in batch]


def _propose(collection: _Collection, k: int, posts: Posts) -> list[list[NewTag]]:
    counts, phrases = collection.counts, collection.counts.find_phrases(posts)
    scores, speller = score_phrases(phrases, counts, collection.usage), Speller(phrases)
    keys, find = phrases.hashes.astype(np.uint32), collection.rejected.searchsorted
    scores /= 1 + _REJECTION_WEIGHT * (find(keys, "right") - find(keys, "left"))
    is_taken = np.any(
        [_find_own_tags(phrases, posts), *(each.find_in(phrases) for each in collection.variants)], 0
    )

    def spell(best: Offsets, known: Sequence[str]) -> Iterator[NewTag]:
        used = {joined_key(tag, counts.folding) for tag in known}
        for phrase in best:
            *others, last = words = speller.list_words(phrase)
            last = counts.choose_number(phrases.hashes[phrase], last)
            tag = collection.style.write([*others, last], counts.folding)
            if (key := joined_key(tag, counts.folding)) not in used and not any(
                each.has_key(key) for each in collection.variants
            ):
                used.add(key)
                yield NewTag(tag, float(scores[phrase]), " ".join(words))

    by_post = map(spell, choose_phrases(phrases, scores, is_taken), posts.tag_lists("known"))
    return [list(islice(new_tags, k)) for new_tags in by_post]


def _find_own_tags(phrases: Phrases, posts: Posts) -> Mask:
    """Return whether each phrase is a variant of a tag that its post has, which the model need not have."""
    found = np.zeros(len(phrases.keys), np.bool_)
    bounds = phrases.rows.searchsorted(np.arange(len(posts) + 1)).tolist()
    for row, (known, excluded) in enumerate(zip(*map(posts.tag_lists, ("known", EXCLUDED)), strict=True)):
        if keys := {variant_key(tag, phrases.tokens.folding) for tag in (*known, *excluded)}:
            stem = str if phrases.tokens.languages[row] == ENGLISH else strip_inflection
            keys |= set(map(stem, keys))
            own = slice(bounds[row], bounds[row + 1])
            found[own] = [key in keys or stem(key) in keys for key in phrases.keys[own]]
    return found


def _describe_collection(snapshot: Snapshot) -> _Collection:
    model, vocabulary, folding = snapshot.model, snapshot.vocabulary, snapshot.vocabulary.folding
    if (collection := _collections.get(vocabulary)) is not None:
        return collection
    if (trained := _trained_variants.get(model.vocabulary)) is None:
        trained = TagVariants.build(list_all_names(model.vocabulary), folding)
        _trained_variants[model.vocabulary] = trained
    added = []
    if isinstance(vocabulary, EditedVocabulary):
        added = [*vocabulary.index.added, *vocabulary.new_names.values()]
    _collections[vocabulary] = collection = _Collection(
        model.phrase_counts or PhraseCounts.count(Posts(0), folding=folding),
        TagUsage.measure(vocabulary, snapshot.tag_counts, model.n_posts),
        TagStyle.infer(list_common_names(vocabulary, snapshot.tag_counts)),
        (trained, TagVariants.build(added, folding)),
    )
    return collection
