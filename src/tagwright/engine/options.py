"""The options that callers give, checked and put into the form in which they travel."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypedDict

from tagwright.core.extras import require_extra
from tagwright.core.runtime import Progress, Runtime, available_threads, no_progress
from tagwright.errors import SettingsError


class Reading(TypedDict, total=False):
    """How posts are read, wherever they are."""

    columns: Mapping[str, str]
    """The column or key that holds a field, by field."""
    tag_separator: str | None
    encoding: str | None
    skip_bad_rows: bool
    language: str | None
    """Which of a vocabulary's labels name the tags."""


class Choosing(TypedDict, total=False):
    """Which tags are suggested, and how they are shown."""

    threshold: float | None
    """The lowest score to keep."""
    precision: float | None
    """In place of `threshold`: the lowest one that gave this precision on held-out posts."""
    only: Iterable[str] | None
    exclude: Iterable[str] | None
    explain: bool
    language: str | None
    """Show each tag by its label in this language, where it has one."""


class ReadingAndChoosing(Reading, Choosing, total=False):
    pass


def runtime_of(
    threads: int | None,
    seed: int = 0,
    progress: Progress | None = None,
    device: str | None = None,
    cluster: str | None = None,
) -> Runtime:
    threads = available_threads() if threads is None else _whole("threads", threads)
    if device not in (None, "cpu"):
        require_extra("neural", "--device")
        from tagwright.core.pytorch import get_device

        get_device(str(device))
    if cluster is not None:
        require_extra("cluster", "--cluster")
        from tagwright.core.cluster import check_cluster

        check_cluster(str(cluster))
    progress, device = progress or no_progress, str(device or "cpu")
    return Runtime(threads, _whole("seed", seed), progress, device, cluster=str(cluster or ""))


def checked_k(k: int) -> int:
    if _whole("k", k) < 1:
        raise SettingsError(f"k must be 1 or more, not {k}")
    return min(int(k), 2**62)


def checked_ks(k: int | Iterable[int]) -> list[int]:
    if ks := sorted(set(map(checked_k, k if isinstance(k, Iterable) else [k]))):
        return ks
    raise SettingsError("k is empty; give one or more, as in k=[1, 5]")


def checked_threshold(threshold: float | None, name: str = "threshold") -> float:
    if threshold is not None and not (isinstance(threshold, float | Real) and 0 <= threshold <= 1):
        raise SettingsError(f"{name} must be from 0 to 1, not {threshold!r}")
    return float(threshold or 0)


def as_tags(tags: Iterable[str] | None) -> tuple[str, ...]:
    """A lone string is one tag, not a tag for each letter."""
    if tags is None:
        return ()
    return (tags,) if isinstance(tags, str) else tuple(map(str, tags))


def _whole(name: str, value: Any) -> int:
    if not isinstance(value, int | Integral):
        raise SettingsError(f"{name} must be a whole number, not {value!r}")
    return int(value)
