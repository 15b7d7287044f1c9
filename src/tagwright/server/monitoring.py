"""The health check and the Prometheus metrics.

No label takes its value from a request, so the number of series is fixed. Several workers count in files
that any of them can sum. prometheus-client chooses that mode when it is imported, by an environment
variable that the supervisor sets before it starts the workers.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product

from fastapi import APIRouter, Depends, Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

import tagwright
from tagwright.server import schemas
from tagwright.server.access import require_reader
from tagwright.server.models import ServedModel
from tagwright.server.problems import error_responses
from tagwright.server.settings import METRICS_VARIABLE

OTHER_ROUTE = "other"

_VERSION = tagwright.__version__  # Looking it up reads the disk.
_MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)

_registry = CollectorRegistry()
_requests = Counter("tagwright_requests", "Requests answered.", ["route", "status"], registry=_registry)
_seconds = Histogram(
    "tagwright_request_seconds", "Time to answer.", ["route"], buckets=_BUCKETS, registry=_registry
)
_rows = Counter("tagwright_feedback_rows", "Rows of feedback recorded.", ["model"], registry=_registry)
_tags = Counter("tagwright_feedback_tags", "Tags in those rows.", ["model", "verdict"], registry=_registry)

router = APIRouter(tags=["Monitoring"])


@router.get("/health")
async def health(request: Request) -> schemas.Health:
    """List the models that are being served. Any reply means that they are loaded. It needs no token."""
    models = [
        schemas.ModelHealth(
            name=served.name,
            method=served.method,
            tags=served.n_tags,
            modified=served.modified.isoformat(),
            current=served.is_current(),
        )
        for served in request.app.state.models.values()
    ]
    return schemas.Health(status="ready", version=_VERSION, models=models)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"description": "Prometheus's text format.", "content": {"text/plain": {}}}}
    | error_responses(401, 403),
    dependencies=[Depends(require_reader)],
)
def prometheus_metrics(request: Request) -> Response:
    """Report counts and timings to Prometheus, summed over all workers.

    `tagwright_requests_total` counts requests by `route` and `status` (`2xx` to `5xx`), and the histogram
    `tagwright_request_seconds` times them by `route`. The rest are labelled by `model`:
    `tagwright_feedback_rows_total`, `tagwright_feedback_tags_total` (also by `verdict`, `accepted` or
    `rejected`), `tagwright_model_current` and `tagwright_model_modified_seconds`.
    """
    counters = MultiProcessCollector(None) if METRICS_VARIABLE in os.environ else _registry  # type: ignore[no-untyped-call]
    gauges = _ModelGauges(request.app.state.models.values())
    return Response(generate_latest(counters) + generate_latest(gauges), media_type=_MEDIA_TYPE)


def create_series(routes: Iterable[str], models: Iterable[str]) -> None:
    """Start every series at zero. One that began later might need room on a disk that is full by then."""
    for route, status_class in product([*routes, OTHER_ROUTE], (2, 3, 4, 5)):
        _get_series(route, status_class)
    for model in models:
        count_feedback(model, 0, 0, n_rows=0)


def count_request(route: str, status: int, seconds: float) -> None:
    counter, histogram = _get_series(route, status // 100)
    counter.inc()
    histogram.observe(seconds)


def count_feedback(model: str, n_accepted: int, n_rejected: int, n_rows: int = 1) -> None:
    _rows.labels(model).inc(n_rows)
    _tags.labels(model, "accepted").inc(n_accepted)
    _tags.labels(model, "rejected").inc(n_rejected)


@cache
def _get_series(route: str, status_class: int) -> tuple[Counter, Histogram]:
    return _requests.labels(route, f"{status_class}xx"), _seconds.labels(route)


@dataclass
class _ModelGauges:
    """A Prometheus collector that reads the state of each model when it is scraped."""

    models: Iterable[ServedModel]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        current = GaugeMetricFamily(
            "tagwright_model_current", "Whether the file on disk is the one being served.", labels=["model"]
        )
        modified = GaugeMetricFamily(
            "tagwright_model_modified_seconds", "When the file being served was written.", labels=["model"]
        )
        for served in self.models:
            current.add_metric([served.name], served.is_current())
            modified.add_metric([served.name], served.modified.timestamp())
        yield from (current, modified)
