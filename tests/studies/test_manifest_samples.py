"""A manifest that someone has published must go on confirming its split."""

from pathlib import Path

import pytest

from tagwright.studies.splitting.manifest import Manifest
from tagwright.studies.splitting.split import Split

SAMPLES = Path(__file__).parent / "samples" / "v1"


@pytest.mark.parametrize("name", ["random", "time", "group", "per-user", "features"])
def test_a_stored_manifest_is_made_again(name):
    stored = Manifest.read(SAMPLES / f"{name}.json")
    made = Split.make([SAMPLES / file.name for file in stored.inputs], stored.reading, stored.plan)
    assert made.manifest.outputs == stored.outputs
    assert made.manifest.posts == stored.posts
