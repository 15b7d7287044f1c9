"""Checks for the optional libraries, so that a user without one is told how to install it."""

from importlib.util import find_spec

from tagwright.errors import SettingsError

_MODULES = {
    "cluster": ("distributed",),
    "documents": ("docx", "pypdfium2"),
    "encoders": ("huggingface_hub", "onnx", "onnxruntime", "safetensors", "tokenizers", "usearch"),
    "media": ("PIL", "av", "pillow_heif", "rawpy", "torch", "transformers"),
    "neural": ("torch", "sentence_transformers", "usearch"),
    "skos": ("rdflib",),
    "tune": ("optuna",),
}


def require_extra(extra: str, needed_by: str, *modules: str) -> None:
    """Raise a `SettingsError` with the install command, unless an extra is installed.

    `needed_by` is the subject of the message, such as "--encoder". With `modules`, only those are needed.
    """
    if not has_extra(extra, *modules):
        raise SettingsError(f"{needed_by} needs the {extra} extra; {install_hint(extra)}")


def has_extra(extra: str, *modules: str) -> bool:
    """Return whether an extra is installed, or just the given modules of it. Nothing is imported."""
    return all(map(find_spec, modules or _MODULES[extra]))


def install_hint(extra: str) -> str:
    return f"in tagwright's checkout, run: pip install '.[{extra}]'"
