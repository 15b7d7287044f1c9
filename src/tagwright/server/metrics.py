"""Prometheus metrics. No label takes its value from a request, so their number is fixed.

Several workers count in files that any of them can sum. prometheus-client decides on that when it is
imported, by the variable that `running` sets before it starts them.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from tagwright.server.settings import METRICS_VARIABLE

if TYPE_CHECKING:
    from tagwright.server.served import Served

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
OTHER_ROUTE = "other"

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_STATUSES = ("2xx", "3xx", "4xx", "5xx")

_own = CollectorRegistry()
_requests = Counter("tagwright_requests", "Requests answered.", ["route", "status"], registry=_own)
_seconds = Histogram(
    "tagwright_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=_own
)
_rows = Counter("tagwright_feedback_rows", "Rows of feedback recorded.", ["model"], registry=_own)
_tags = Counter("tagwright_feedback_tags", "Tags in those rows.", ["model", "verdict"], registry=_own)


def prepare(routes: Iterable[str], models: Iterable[str]) -> None:
    """Start every series at zero. One that began later might need room on a disk that is full by then."""
    for route, status in product([*routes, OTHER_ROUTE], _STATUSES):
        _requests.labels(route, status)
        _seconds.labels(route)
    for model in models:
        count_feedback(model, 0, 0, rows=0)


def count_request(route: str, status: int, seconds: float) -> None:
    _requests.labels(route, f"{status // 100}xx").inc()
    _seconds.labels(route).observe(seconds)


def count_feedback(model: str, accepted: int, rejected: int, rows: int = 1) -> None:
    _rows.labels(model).inc(rows)
    _tags.labels(model, "accepted").inc(accepted)
    _tags.labels(model, "rejected").inc(rejected)


def exposition(models: "Iterable[Served]") -> bytes:
    counted = MultiProcessCollector(None) if METRICS_VARIABLE in os.environ else _own  # type: ignore[no-untyped-call]
    return generate_latest(counted) + generate_latest(_ModelGauges(models))


@dataclass
class _ModelGauges:
    models: "Iterable[Served]"

    def collect(self) -> Iterator[GaugeMetricFamily]:
        current = GaugeMetricFamily(
            "tagwright_model_current", "Whether the file on disk is the one being served.", labels=["model"]
        )
        modified = GaugeMetricFamily(
            "tagwright_model_modified_seconds", "When the file being served was written.", labels=["model"]
        )
        for served in self.models:
            current.add_metric([served.name], served.is_current())
            modified.add_metric([served.name], served.modified().timestamp())
        yield from (current, modified)
