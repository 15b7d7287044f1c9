"""Fitting one stage of boosted trees to the examples of several collections."""

from collections.abc import Mapping

from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.methods.auto.forest_training import ForestSize, fit_forest
from tagwright.methods.auto.ranker import RowFilter, Stage
from tagwright.methods.auto.ranker_training import Sample, join_samples

_PARAMETERS = {"lambda_l2": 30, "path_smooth": 30, "max_depth": 7, "feature_fraction": 0.35, "max_bin": 63}
_RIGHT_EXAMPLES = 2000
"""Each collection is weighted as if it had this many, however many tags its posts have."""
_MODERATED_WEIGHT = 2.5
"""Stack Exchange's readers correct its tags, so they are the least noisy."""


def fit_stage(
    samples: Mapping[str, list[Sample]],
    columns: list[str],
    row_filter: RowFilter,
    size: ForestSize,
    runtime: Runtime,
) -> Stage:
    """Fit a stage that reads these columns to the samples of some collections, by name."""
    weighted = []
    for name, own in samples.items():
        weight = _RIGHT_EXAMPLES / sum(int(examples.labels.sum()) for _, examples in own)
        weight *= _MODERATED_WEIGHT if name.removeprefix("small/").startswith("se-") else 1
        weighted += [(names, examples._replace(weights=examples.weights * weight)) for names, examples in own]
    size = size._replace(parameters=_PARAMETERS | dict(size.parameters))
    return Stage(
        row_filter, Strings.build(columns), fit_forest(join_samples(weighted, columns), None, size, runtime)
    )
