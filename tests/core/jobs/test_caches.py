import stat
import sys

import pytest

from tagwright.core.jobs.caches import cache_folder


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
@pytest.mark.parametrize("exists", [False, True])
def test_other_users_cannot_open_the_caches(tmp_path, monkeypatch, exists):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    if exists:
        (tmp_path / "tagwright").mkdir()
        (tmp_path / "tagwright").chmod(0o755)
    assert stat.S_IMODE(cache_folder("vectors").parent.stat().st_mode) == 0o700
