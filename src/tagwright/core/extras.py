"""The optional libraries, and the one line that a user gets without them."""

from importlib.util import find_spec

from tagwright.errors import SettingsError

_MODULES = {
    "cluster": ("distributed",),
    "media": ("PIL", "av", "lxml", "pillow_heif", "rawpy", "torch", "transformers"),
    "neural": ("torch", "sentence_transformers", "usearch"),
    "skos": ("rdflib",),
    "tune": ("optuna",),
}


def how_to_install(extra: str) -> str:
    return f"in tagwright's checkout, run: pip install '.[{extra}]'"


def has(extra: str, *only: str) -> bool:
    """Without importing anything. `only` names the extra's modules that are needed, if not all."""
    return all(map(find_spec, only or _MODULES[extra]))


def require(extra: str, user: str, *only: str) -> None:
    if not has(extra, *only):
        raise SettingsError(f"{user} needs the {extra} extra; {how_to_install(extra)}")
