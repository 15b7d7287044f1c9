"""Translating between models and Annif's projects, and between tags and its subjects."""

import re
from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from tagwright import Suggestion
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import Vocabulary
from tagwright.io.markup import strip_html
from tagwright.server import monitoring
from tagwright.server.annif import schemas
from tagwright.server.models import ServedModel
from tagwright.server.problems import Problem
from tagwright.server.schemas import MAX_K

_URI_PREFIX = "urn:tagwright:tag:"
"""The start of the URI of a tag that has no id and is not a URI itself."""
_URI = re.compile(rf"(?!{_URI_PREFIX})([a-z][a-z0-9+.-]*://|(urn|info|doi|hdl|ark):)\S+", re.IGNORECASE)
"""Only these schemes count, since `lang:en` and `std::map` are plain tags."""
_UNDETERMINED_LANGUAGE = "und"
_N_SAMPLED_TAGS = 500


def describe_project(served: ServedModel) -> schemas.Project:
    languages = _label_languages(served.tagger.vocabulary)
    return schemas.Project(
        project_id=served.name,
        name=served.name,
        language=languages[0],
        backend=schemas.Backend(backend_id=served.method),
        vocab=schemas.Vocab(
            vocab_id=served.name, languages=sorted(languages), size=served.n_tags, loaded=True
        ),
        vocab_language=languages[0],
        is_trained=True,
        modification_time=served.modified.isoformat(),
        metadata_fields=["title", "user"],
    )


def suggest_subjects(
    served: ServedModel, posts: list[dict[str, Any]], options: schemas.SubjectOptions
) -> list[list[schemas.SubjectHit]]:
    """Return each post's subjects. As in Annif, a text that tells the model nothing gets none."""
    tagger, language = served.tagger, options.language or None
    if language and language not in (languages := _label_languages(tagger.vocabulary)):
        raise Problem(400, f"the vocabulary lacks that language; choose from {', '.join(languages)}")
    if not options.limit:
        return [[] for _ in posts]
    suggest = partial(
        tagger.suggest_many, k=min(options.limit, MAX_K), threshold=options.threshold, language=language
    )

    def has_evidence(post: dict[str, Any], hits: list[Suggestion]) -> bool:
        if not (text := _full_text(post)):
            return False
        # Without a known term, feedback, an encoder or a tag's name may still make something of the text.
        return tagger.has_known_terms(text) or [hits] != suggest([_hide_words(post)])

    rows = [
        [hit for hit in hits if hit.score > 0] if has_evidence(post, hits) else []
        for post, hits in zip(posts, suggest(posts), strict=True)
    ]
    # The tags are looked up together, since each call of the tagger reads the feedback log.
    tag_ids = iter(tagger.find_tags([hit.id or hit.tag for hits in rows for hit in hits], language))
    vocabulary = tagger.vocabulary
    return [[_to_subject(hit, next(tag_ids), vocabulary) for hit in hits] for hits in rows]


def learn_subjects(served: ServedModel, document: schemas.IndexedDocument) -> None:
    """Record feedback. As in Annif, unknown URIs are skipped, and so is a document without text or tags."""
    vocabulary = served.tagger.vocabulary
    tags = [tag for subject in document.subjects if (tag := _uri_to_tag(vocabulary, subject.uri))]
    if tags and _full_text(document.fields()) and served.tagger.learn(document.fields(), tags):
        monitoring.count_feedback(served.name, len(tags), 0)


def _full_text(post: dict[str, Any]) -> str:
    return f"{post.get('title', '')} {strip_html(post['text'])}".strip()


def _hide_words(post: dict[str, Any]) -> dict[str, Any]:
    """Return the post with question marks for its words, since its length alone may move the scores."""
    return post | {"title": "?" * len(post.get("title", "")), "text": "?" * len(strip_html(post["text"]))}


def _to_subject(hit: Suggestion, tag_id: int, vocabulary: Vocabulary) -> schemas.SubjectHit:
    # The URI uses the name that the tag was trained with, which no language or rename changes.
    name = vocabulary.names[tag_id] if 0 <= tag_id < len(vocabulary.names) else hit.tag
    uri = hit.id or (name if _URI.fullmatch(name) else _URI_PREFIX + quote(name, safe="", errors="replace"))
    notation = vocabulary.notation(tag_id) if tag_id != UNKNOWN else None
    return schemas.SubjectHit(uri=uri, label=hit.tag, notation=notation or None, score=hit.score)


def _uri_to_tag(vocabulary: Vocabulary, uri: str) -> str:
    """Return the tag that a URI stands for, or "" if it is unknown, deprecated or blocked."""
    if uri.startswith(_URI_PREFIX):
        return unquote(uri.removeprefix(_URI_PREFIX)).strip()
    tag_id = vocabulary.find(uri)
    return "" if tag_id == UNKNOWN or vocabulary.deprecated[tag_id] else uri


def _label_languages(vocabulary: Vocabulary) -> list[str]:
    """Return the languages of a sample of the labels. The one that the tags are named in comes first."""
    n_names: Counter[str] = Counter()
    for tag_id in range(0, vocabulary.n_listed, 1 + vocabulary.n_listed // _N_SAMPLED_TAGS):
        for language, label in vocabulary.labels(tag_id).items():
            n_names[language] += label == vocabulary.names[tag_id]
    return [language for language, _ in n_names.most_common()] or [_UNDETERMINED_LANGUAGE]
