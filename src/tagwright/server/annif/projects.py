"""Models as Annif's projects, and tags as its subjects."""

from collections import Counter
from typing import Any
from urllib.parse import quote, unquote

from tagwright.data.strings import UNKNOWN
from tagwright.data.vocabulary import Vocabulary
from tagwright.server import limits
from tagwright.server.annif import shapes
from tagwright.server.problems import Problem
from tagwright.server.served import Served
from tagwright.tagger.suggestion import Suggestion

_URI_PREFIX = "urn:tagwright:tag:"
"""For tags that the vocabulary gives no id."""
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
        vocab=shapes.Vocab(vocab_id=served.name, languages=languages, size=len(vocabulary), loaded=True),
        vocab_language=languages[0],
        is_trained=True,
        modification_time=served.modified().isoformat(),
    )


def subjects(
    served: Served, posts: list[dict[str, Any]], options: shapes.SubjectOptions
) -> list[list[shapes.SubjectHit]]:
    vocabulary = served.model.vocabulary
    if options.language and options.language not in (languages := _languages(vocabulary)):
        raise Problem(400, f"the vocabulary lacks that language; choose from {', '.join(languages)}")
    if not options.limit:
        return [[] for _ in posts]
    rows = served.tagger.suggest_many(
        posts, min(options.limit, limits.K), threshold=options.threshold, language=options.language or None
    )
    return [[_subject(vocabulary, hit) for hit in row if hit.score > 0] for row in rows]


def learn(served: Served, document: shapes.IndexedDocument) -> None:
    """As in Annif, unknown URIs are passed over, and so is a document with no text or no subjects."""
    tags = [tag for subject in document.subjects if (tag := _tag(served.model.vocabulary, subject.uri))]
    if document.text and tags:
        served.learn(document.post(), tags, [], None)


def _subject(vocabulary: Vocabulary, hit: Suggestion) -> shapes.SubjectHit:
    number = vocabulary.find(hit.id or hit.tag)
    listed = number != UNKNOWN
    return shapes.SubjectHit(
        uri=hit.id or _URI_PREFIX + quote(hit.tag, safe="", errors="replace"),
        label=hit.tag,
        notation=(listed and vocabulary.notation(number)) or None,
        score=hit.score,
    )


def _tag(vocabulary: Vocabulary, uri: str) -> str:
    if uri.startswith(_URI_PREFIX):
        return unquote(uri.removeprefix(_URI_PREFIX)).strip()
    return "" if vocabulary.find(uri) == UNKNOWN else uri


def _languages(vocabulary: Vocabulary) -> list[str]:
    """Those of a sample of the labels. The one that the tags are named in comes first."""
    namings: Counter[str] = Counter()
    for tag in range(0, vocabulary.listed, 1 + vocabulary.listed // _SAMPLED_TAGS):
        for language, label in vocabulary.labels(tag).items():
            namings[language] += label == vocabulary.name(tag)
    return [language for language, _ in namings.most_common()] or [_UNDETERMINED]
