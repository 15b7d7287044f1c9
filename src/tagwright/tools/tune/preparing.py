"""From files to a search that is ready to run."""

from collections.abc import Sequence
from pathlib import Path

from tagwright.core.jobs.runtime import Runtime
from tagwright.core.metrics.bootstrap import Metric
from tagwright.engine.training import read_material
from tagwright.errors import SettingsError
from tagwright.io.readers import ReadOptions
from tagwright.methods.fitting import views_to_fit
from tagwright.methods.preflight import check_needs
from tagwright.tools.running.known_tags import NONE_KNOWN, lacks_known_tags
from tagwright.tools.tune.exam import set_papers
from tagwright.tools.tune.search import Search
from tagwright.tools.tune.space import Space


def prepare_search(
    data: Sequence[Path],
    vocabulary: Sequence[Path] | None,
    options: ReadOptions,
    space: Space,
    metric: Metric,
    reveal: float,
    runtime: Runtime,
) -> Search:
    posts, entries = read_material(data, vocabulary, options, runtime)
    assert posts is not None
    settings = space.settings({})
    views = views_to_fit(space.method, settings)
    papers = set_papers(posts, entries, views, settings.untagged, reveal, runtime)
    check_needs(space.method, papers[0].learnt, settings)  # No settings would help.
    if lacks_known_tags(space.method, (paper.truth.posts for paper in papers)):
        raise SettingsError(f"{space.method.name} {NONE_KNOWN}")
    return Search(space, papers, metric, runtime)
