"""The optional libraries, and the one line that a user gets without them."""

from importlib.util import find_spec

from tagwright.errors import SettingsError

_MODULES = {
    "neural": ("torch", "sentence_transformers", "usearch"),
    "skos": ("rdflib",),
    "tune": ("optuna",),
}


def how_to_install(extra: str) -> str:
    return f"in tagwright's checkout, run: pip install '.[{extra}]'"


def require(extra: str, user: str, *only: str) -> None:
    """Without importing anything. `only` names the extra's modules that `user` needs, if not all."""
    if not all(map(find_spec, only or _MODULES[extra])):
        raise SettingsError(f"{user} needs the {extra} extra; {how_to_install(extra)}")
