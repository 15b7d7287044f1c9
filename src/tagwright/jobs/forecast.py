"""Telling the user how long a long piece of work will take."""

import logging

logger = logging.getLogger(__name__)

_LONG_SECONDS = 20


def forecast(work: str, seconds: float, remark: str = "") -> None:
    """`work` reads before "about"."""
    if seconds >= _LONG_SECONDS:
        logger.warning(f"{work} about {_roughly(seconds)}. {remark}".strip())


def _roughly(seconds: float) -> str:
    if seconds < 90:
        return f"{round(seconds, -1):.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
