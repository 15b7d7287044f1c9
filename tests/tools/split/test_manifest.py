"""A manifest that someone has published must go on confirming its split."""

from pathlib import Path

import pytest

from tagwright.tools.split.manifest import Manifest
from tagwright.tools.split.split import make_split

SAMPLES = Path(__file__).parents[1] / "samples"


@pytest.mark.parametrize(
    "name",
    [
        "v1/random",
        "v1/time",
        "v1/group",
        "v1/per-user",
        "v1/features",
        "v1/repeats",
        "v1/named",
        "v1/filtered",
        "v2/repeats",
    ],
)
def test_a_stored_manifest_is_reproduced(name):
    path = SAMPLES / f"{name}.json"
    stored = Manifest.read(path)
    made = make_split([path.parent / file.name for file in stored.inputs], stored.reading, stored.plan)
    assert made.manifest.outputs == stored.outputs
    assert made.manifest.posts == stored.posts
