"""Choosing among a tag's labels by language."""

from collections.abc import Mapping


def label_in(labels: Mapping[str, str], language: str) -> str:
    """The label with that very code, or else with the shortest code of the same language."""
    wanted = _subtags(language)
    codes = [code for code in labels if same_language(code, language)]
    best = min(codes, key=lambda code: (_subtags(code) != wanted, len(code)), default=None)
    return "" if best is None else labels[best].strip()


def same_language(code: str, other: str) -> bool:
    return _subtags(code)[0] == _subtags(other)[0]


def _subtags(code: str) -> list[str]:
    return code.strip().lower().replace("_", "-").split("-")
