"""A SKOS vocabulary's concepts."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tagwright.core.vocabulary import is_same_language, pick_label
from tagwright.io.readers.file import File
from tagwright.io.readers.rdf import graph_of
from tagwright.io.readers.source import Records, shown


def vocabulary(file: File) -> Records:
    graph = graph_of(file)
    from rdflib import RDF, SKOS, URIRef

    concepts = sorted({node for node in graph.subjects(RDF.type, SKOS.Concept) if isinstance(node, URIRef)})
    if not concepts:
        raise file.error("has no skos:Concept with a URI; give each term that type")
    file.account.unit = "concept"
    labels = [_labels(graph, concept) for concept in concepts]
    language = file.options.language or _commonest_language(file, labels)
    for number, (concept, names) in enumerate(zip(concepts, labels, strict=True), 1):
        yield number, _entry(graph, concept, names, language)


def _labels(graph: Any, concept: Any) -> dict[str, str]:
    """By language. `skos:prefLabel` comes last, to replace `rdfs:label`."""
    from rdflib import RDFS, SKOS

    found = (
        label for kind in (RDFS.label, SKOS.prefLabel) for label in _literals(graph, concept, kind)[::-1]
    )
    return dict(sorted(dict(found).items()))


def _commonest_language(file: File, labels: list[dict[str, str]]) -> str:
    uses = Counter(code for names in labels for code in names)
    language = min(uses, key=lambda code: (-uses[code], code != "en", code), default="")
    if len(uses) > 1:
        others = ", ".join(sorted(filter(None, uses)))
        file.note(f"tags are named in {shown(language)}; --language chooses among {others}")
    return language


def _entry(graph: Any, concept: Any, labels: dict[str, str], language: str) -> dict[str, Any]:
    from rdflib import OWL, SKOS

    def texts(*kinds: Any) -> list[str]:
        found = (literal for kind in kinds for literal in _literals(graph, concept, kind))
        return [text for code, text in found if not code or not language or is_same_language(code, language)]

    broader = {*graph.objects(concept, SKOS.broader), *graph.subjects(SKOS.narrower, concept)}
    return {
        "id": str(concept),
        "tag": pick_label(labels, language) or _first(labels.values()) or str(concept),
        "labels": {code: label for code, label in labels.items() if code},
        "aliases": texts(SKOS.altLabel, SKOS.hiddenLabel),
        "parents": sorted(map(str, broader)),
        "text": "\n".join(texts(SKOS.definition, SKOS.scopeNote)),
        "notation": _first(text for _, text in _literals(graph, concept, SKOS.notation)),
        "deprecated": any(text.lower() in ("true", "1") for text in texts(OWL.deprecated)),
    }


def _literals(graph: Any, concept: Any, kind: Any) -> list[tuple[str, str]]:
    """Each one's language and text, sorted, since a graph has no order."""
    found = (
        (getattr(node, "language", "") or "", str(node).strip()) for node in graph.objects(concept, kind)
    )
    return sorted(literal for literal in found if literal[1])


def _first(texts: Iterable[str]) -> str:
    return next(iter(texts), "")
