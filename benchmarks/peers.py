"""Installs PECOS and Omikuji apart from the project: PECOS needs an older NumPy than tagwright does."""

import subprocess
import sys
from pathlib import Path

from benchmarks.processes import execute
from benchmarks.report import say

_INSTALLS = (
    ("--no-deps", "libpecos==1.2.8"),  # Its dependencies include PyTorch, which XR-Linear does not use.
    ("numpy<2", "scipy<1.14", "scikit-learn", "omikuji==0.5.2"),
)


def peers_python(folder: Path) -> Path:
    """The interpreter of the environment in `folder`, which is made or completed if need be."""
    python = folder / "bin" / "python"
    if not python.exists():
        execute([sys.executable, "-m", "venv", folder])
    if subprocess.run([python, "-c", "import omikuji, pecos.xmc"], capture_output=True).returncode:
        say(f"Installing PECOS and Omikuji in {folder}")
        for packages in _INSTALLS:
            execute([python, "-m", "pip", "install", *packages])
    return python
