"""One post as the app shows it: its text or picture, its tags, the suggestions and their reasons."""

import io
from pathlib import Path
from typing import Any

from tagwright.core.extras import require_extra
from tagwright.core.media import UnreadableError
from tagwright.core.posts import RECORDING_FIELDS
from tagwright.core.vocabulary import tag_key
from tagwright.errors import DataError
from tagwright.io.places.files import FilePlace
from tagwright.storage.post_history import to_keys
from tagwright.tools.review.session import Review

_N_SUGGESTIONS, _N_SIMILAR_POSTS = 6, 4
_MIN_SCORE = 0.01
_MAX_TEXT_LENGTH, _EXCERPT_LENGTH = 20_000, 160
_PICTURE_SIDE = 900
_PHRASE = "A phrase of the post."


def make_card(review: Review, row: int) -> dict[str, Any]:
    """Describe a post, with the `tags` that people gave it and the `choices` to accept or reject.

    A choice's `kind` is `doubtful` or `missing` if the audit found it, `unconfirmed` if `apply` wrote it,
    `new` for a phrase that is not yet a tag, `suggested`, or `decided` if it has a verdict already. An
    untagged post's `first` is its best suggestion.
    """
    collection, verdicts = review.collection, review.get_verdicts(row)
    in_file, peoples = collection.posts.tag_lists()[row], to_keys(review.suggester.posts.tag_lists()[row])
    accepted, rejected = map(to_keys, verdicts)
    choices: dict[str, dict[str, Any]] = {}

    def offer(tag: str, kind: str, score: float | None = None, reason: str = "") -> None:
        verdict = True if (key := tag_key(tag)) in accepted else False if key in rejected else None
        choice = {"tag": tag, "kind": kind, "score": score, "reason": reason, "accepted": verdict}
        choices.setdefault(key, choice)

    for finding in (review.findings or {}).get(row, ()):
        offer(finding.tag, finding.kind, None, finding.reason)
    for tag in (*verdicts.accepted, *verdicts.rejected):
        offer(tag, "decided")
    for tag in in_file:
        if tag_key(tag) not in peoples:
            offer(tag, "unconfirmed")
    refused = collection.get_refused(row)
    (hits,) = review.suggester.suggest([row], _N_SUGGESTIONS + len(refused))
    hits = [hit for hit in hits if hit.score >= _MIN_SCORE and tag_key(hit.tag) not in refused]
    for hit in hits[:_N_SUGGESTIONS]:
        offer(hit.tag, "new" if hit.new else "suggested", round(hit.score, 2), _PHRASE * hit.new)
    recordings = {field: collection.posts.media(field)[row] for field in RECORDING_FIELDS}
    transcript = review.suggester.tagger.transcribe(recordings)
    text = f"{collection.posts.strings('text')[row].strip()}\n\n{transcript}".strip()
    return describe_post(review, row) | {
        "text": text[:_MAX_TEXT_LENGTH] + "…" * (len(text) > _MAX_TEXT_LENGTH),
        "tags": [{"tag": tag, "accepted": None} for tag in in_file if tag_key(tag) not in choices],
        "choices": list(choices.values()),
        "first": hits[0].tag if hits and not peoples and not any(verdicts) else "",
    }


def describe_post(review: Review, row: int) -> dict[str, Any]:
    """Return what a list shows of a post."""
    posts = review.collection.posts
    return {
        "row": row,
        "name": review.collection.get_name(row),
        "title": posts.strings("title")[row].strip(),
        "excerpt": " ".join(posts.strings("text")[row][:_EXCERPT_LENGTH].split()),
        "has_picture": _has_own_picture(review, row),
    }


def explain_choices(review: Review, row: int, tags: list[str]) -> dict[str, Any]:
    """Return the `words` that each of some tags rests on, and the `similar` posts that voted for them."""
    suggester = review.suggester
    tag_ids = suggester.tagger.find_tags(tags, suggester.language)
    known = [tag for tag, tag_id in zip(tags, tag_ids, strict=True) if tag_id >= 0]
    words, similarities = [], {}
    for hit in next(suggester.suggest([row], len(known), only=known, explain=True)) if known else ():
        assert hit.explanation
        words.append((hit.tag, [effect["word"] for effect in hit.explanation["words"]]))
        for post in hit.explanation["similar_posts"]:
            if (other := suggester.find_training_post(post["id"], post["row"])) not in (None, row):
                similarities[other] = post["similarity"]
    nearest = sorted(similarities, key=lambda other: -similarities[other])[:_N_SIMILAR_POSTS]
    peoples = suggester.posts.tag_lists()
    return {
        "words": words,
        "similar": [describe_post(review, other) | {"tags": peoples[other]} for other in nearest],
    }


def render_picture(review: Review, row: int) -> bytes:
    """Return a post's picture as a small JPEG, since a browser shows neither RAW nor HEIF."""
    if not _has_own_picture(review, row):
        raise DataError(f"{review.collection.get_name(row)} has no picture inside {review.place}")
    require_extra("media", "showing a picture", "PIL", "pillow_heif")
    from tagwright.io.media.pictures import read_picture

    try:
        picture = read_picture(review.collection.posts.media("image")[row], _PICTURE_SIDE)
    except UnreadableError as error:
        raise DataError(f"the picture of {review.collection.get_name(row)} {error}") from None
    picture.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()


def _has_own_picture(review: Review, row: int) -> bool:
    """A table may name any file on the machine, so only those in the place's folder count."""
    picture, place = review.collection.posts.media("image")[row], review.collection.place
    if not picture or not isinstance(place, FilePlace):
        return False
    return isinstance(picture, bytes) or Path(picture).resolve().is_relative_to(place.root)
