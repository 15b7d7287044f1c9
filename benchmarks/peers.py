"""Installs the peers apart from the project: PECOS needs an older NumPy than tagwright does."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import ROOT
from benchmarks.processes import execute
from benchmarks.report import say

_INSTALLS = (
    ("--no-deps", "libpecos==1.2.8"),  # Its dependencies include PyTorch, which XR-Linear does not use.
    ("numpy<2", "scipy<1.14", "scikit-learn", "omikuji==0.5.2"),
)
_FEW_SHOT_INSTALLS = (("torch==2.13.0", "transformers<5", "keybert==0.9.0", "setfit==1.2.0"),)


def peers_python(folder: Path) -> Path:
    """The interpreter of the environment in `folder`, which is made or completed if need be."""
    return _prepare(folder, "PECOS and Omikuji", "import omikuji, pecos.xmc", _INSTALLS)


def few_shot_python(folder: Path) -> Path:
    """The same for KeyBERT and SetFit. They have an environment of their own within `folder`."""
    check = "from importlib.metadata import version; version('keybert'), version('setfit')"
    return _prepare(folder / "few-shot", "KeyBERT and SetFit", check, _FEW_SHOT_INSTALLS)


def yake_python(folder: Path) -> Path:
    """The same for YAKE, likewise."""
    return _prepare(folder / "yake", "YAKE", "import yake", [("yake==0.7.3",)])


def annif_python(folder: Path) -> Path:
    """The same for Annif, likewise."""
    return _prepare(folder / "annif", "Annif", "import annif, omikuji", [("annif[omikuji]==1.4.3",)])


def light_python(folder: Path) -> Path:
    """The same for this checkout with its extra for encoders, and so without PyTorch."""
    installs = [("--editable", f"{ROOT}[encoders]")]
    return _prepare(folder / "light", "tagwright without PyTorch", "import onnxruntime", installs)


def _prepare(folder: Path, names: str, check: str, installs: Sequence[Sequence[str]]) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        execute([sys.executable, "-m", "venv", folder])
    if subprocess.run([python, "-c", check], capture_output=True).returncode:
        say(f"Installing {names} in {folder}")
        for packages in installs:
            execute([python, "-m", "pip", "install", *packages])
    return python
