"""Which labels say nothing about a post's topic: those of a workflow, and those that bots have added."""

import os
import re
from fnmatch import fnmatchcase
from functools import cache

from tagwright.io.sites.base import LabelEvent

WORKFLOW_VARIABLE, BOTS_VARIABLE = "TAGWRIGHT_WORKFLOW_LABELS", "TAGWRIGHT_BOTS"
WORKFLOW_LABELS = "duplicate, invalid, wontfix, stale, good first issue, help wanted"

_BOT_NAME = re.compile(r"(?i:(?:^|[-_.\[])(?:ro)?bot\]?$|^bot[-_.]|^tagwright)|[a-z\d]Bot$")
"""Gitea's API does not say which accounts are bots, and on GitHub many run under plain accounts."""


def is_workflow_label(label: str) -> bool:
    """Return whether a label, or its last part as in `status: stale`, is on the user's list."""
    return _matches(label, os.environ.get(WORKFLOW_VARIABLE, WORKFLOW_LABELS))


def is_by_bot(event: LabelEvent) -> bool:
    listed = re.split(r"[,\s]+", os.environ.get(BOTS_VARIABLE, "").casefold())
    return event.is_bot or bool(
        _BOT_NAME.search(event.actor) or (event.actor and event.actor.casefold() in listed)
    )


@cache
def _matches(label: str, patterns: str) -> bool:
    names = _split_words(label), _split_words(re.split(r"[/:]", label)[-1])
    return any(
        fnmatchcase(name, pattern) if "*" in pattern else name.replace(" ", "") == pattern.replace(" ", "")
        for pattern in filter(None, map(_split_words, re.split(r"[,\n]", patterns)))
        for name in names
    )


def _split_words(name: str) -> str:
    """Return a name's words without emoji and punctuation, or the name itself if it has none."""
    return " ".join(re.findall(r"(?:[^\W_]|\*)+", re.sub(r":\w+:", "", name.casefold()))) or name.strip()
