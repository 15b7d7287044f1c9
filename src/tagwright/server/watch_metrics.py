"""The Prometheus metrics of `apply --watch`. They are served on this machine only, since they name tags."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Counter, Gauge, start_http_server
from prometheus_client.core import GaugeMetricFamily

from tagwright.errors import SettingsError
from tagwright.tools.apply.apply import ApplyResult
from tagwright.tools.apply.watch import Round


class _Metrics:
    def __init__(self) -> None:
        self.registry, self._result = CollectorRegistry(), ApplyResult()
        self._failures = Counter("tagwright_watch_failures", "Rounds that failed.", registry=self.registry)
        self._success = Gauge(
            "tagwright_watch_success_timestamp_seconds", "When a round last worked.", registry=self.registry
        )
        self.registry.register(self)

    def record(self, result: Round) -> None:
        if isinstance(result, ApplyResult):
            self._result = result
        if isinstance(result, Exception) or (result is not None and result.n_failed):
            self._failures.inc()
        else:
            self._success.set_to_current_time()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        result = self._result
        yield GaugeMetricFamily("tagwright_posts_left", "Posts that wait because of --limit.", result.n_left)
        for label, counts in (("tag", result.kept.by_tag), ("month", result.kept.by_month)):
            text = f"Tags that were added, by {label} and by whether people have kept them."
            family = GaugeMetricFamily(f"tagwright_added_tags_by_{label}", text, labels=[label, "state"])
            for name, (kept, added) in counts.items():
                family.add_metric([name, "kept"], kept)
                family.add_metric([name, "removed"], added - kept)
            yield family


@contextmanager
def serve_metrics(port: int) -> Iterator[Callable[[Round], None]]:
    """Serve `/metrics` while the block runs, and yield the function that takes in each round."""
    metrics = _Metrics()
    try:
        server, _ = start_http_server(port, "127.0.0.1", metrics.registry)
    except OSError as error:
        raise SettingsError(
            f"cannot listen on port {port}: {error.strerror}; give another --metrics-port"
        ) from None
    try:
        yield metrics.record
    finally:
        server.shutdown()
        server.server_close()
