"""Models as Annif's projects, and tags as its subjects."""

import re
from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import UNKNOWN
from tagwright.core.vocabulary import Vocabulary
from tagwright.engine.standing import Standing
from tagwright.engine.suggestion import Suggestion
from tagwright.io.markup import plain_text
from tagwright.server import limits
from tagwright.server.annif import shapes
from tagwright.server.problems import Problem
from tagwright.server.served import Served
from tagwright.tagger import standing_of

_URI_PREFIX = "urn:tagwright:tag:"
"""For tags that have no id and are not URIs themselves."""
_URI = re.compile(rf"(?!{_URI_PREFIX})([a-z][a-z0-9+.-]*://|(urn|info|doi|hdl|ark):)\S+", re.IGNORECASE)
"""Not any word before a colon, since `lang:en` and `std::map` are plain tags."""
_UNDETERMINED = "und"
_SAMPLED_TAGS = 500


def project(served: Served) -> shapes.Project:
    vocabulary = served.model.vocabulary
    languages = _languages(vocabulary)
    return shapes.Project(
        project_id=served.name,
        name=served.name,
        language=languages[0],
        backend=shapes.Backend(backend_id=served.model.method.name),
        vocab=shapes.Vocab(
            vocab_id=served.name, languages=sorted(languages), size=len(vocabulary), loaded=True
        ),
        vocab_language=languages[0],
        is_trained=True,
        modification_time=served.modified().isoformat(),
        metadata_fields=["title", "user"],
    )


def subjects(
    served: Served, posts: list[dict[str, Any]], options: shapes.SubjectOptions
) -> list[list[shapes.SubjectHit]]:
    vocabulary = served.model.vocabulary
    if options.language and options.language not in (languages := _languages(vocabulary)):
        raise Problem(400, f"the vocabulary lacks that language; choose from {', '.join(languages)}")
    if not options.limit:
        return [[] for _ in posts]
    tagger, language = served.tagger, options.language or None
    suggest = partial(
        tagger.suggest_many, k=min(options.limit, limits.K), threshold=options.threshold, language=language
    )

    def has_evidence(post: dict[str, Any], hits: list[Suggestion]) -> bool:
        """As in Annif, the commonest tags are not suggested for a text that says nothing to the model."""
        words = _words(post)
        if not words or not _has_no_known_term(words, served):
            return bool(words)
        # Feedback, an encoder or a tag's name may still have made something of the words.
        return [hits] != suggest([post | {"text": "", "title": ""}])

    rows = [
        hits if has_evidence(post, hits) else [] for post, hits in zip(posts, suggest(posts), strict=True)
    ]
    standing = standing_of(tagger)
    return [[_subject(standing, hit, language) for hit in row if hit.score > 0] for row in rows]


def learn(served: Served, document: shapes.IndexedDocument) -> None:
    """As in Annif, unknown URIs are passed over, and so is a document with no text or no subjects."""
    vocabulary = standing_of(served.tagger).model.vocabulary  # With the tags that feedback has added.
    tags = [tag for subject in document.subjects if (tag := _tag(vocabulary, subject.uri))]
    if tags and _words(document.post()):
        served.learn(document.post(), tags, [], None)


def _words(post: dict[str, Any]) -> str:
    return f"{post.get('title', '')} {plain_text(post['text'])}".strip()


def _has_no_known_term(words: str, served: Served) -> bool:
    tfidf = served.model.views.tfidf
    return tfidf is not None and not len(tfidf.compute(Posts(1, {"text": [words]}), Runtime()).indices)


def _subject(standing: Standing, hit: Suggestion, language: str | None) -> shapes.SubjectHit:
    vocabulary = standing.model.vocabulary
    number = vocabulary.find(hit.id or standing.labels.understood([hit.tag], language)[0])
    # The name that the tag was trained with, so that its URI is the same in any language and after a rename.
    name = vocabulary.names[number] if 0 <= number < len(vocabulary.names) else hit.tag
    return shapes.SubjectHit(
        uri=hit.id
        or (name if _URI.fullmatch(name) else _URI_PREFIX + quote(name, safe="", errors="replace")),
        label=hit.tag,
        notation=(number != UNKNOWN and vocabulary.notation(number)) or None,
        score=hit.score,
    )


def _tag(vocabulary: Vocabulary, uri: str) -> str:
    if uri.startswith(_URI_PREFIX):
        return unquote(uri.removeprefix(_URI_PREFIX)).strip()
    number = vocabulary.find(uri)
    return "" if number == UNKNOWN or vocabulary.deprecated[number] else uri


def _languages(vocabulary: Vocabulary) -> list[str]:
    """Those of a sample of the labels. The one that the tags are named in comes first."""
    namings: Counter[str] = Counter()
    for tag in range(0, vocabulary.n_listed, 1 + vocabulary.n_listed // _SAMPLED_TAGS):
        for language, label in vocabulary.labels(tag).items():
            namings[language] += label == vocabulary.name(tag)
    return [language for language, _ in namings.most_common()] or [_UNDETERMINED]
