"""PyTorch, imported on first use.

Listing methods and parsing settings read the declarations on the network's parts. Both must be quick, and
must work where PyTorch is not installed. So the modules that define parts take these names from here, and
use them only inside functions. Type checkers see the real PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["F", "Module", "Tensor", "nn", "torch"]

if TYPE_CHECKING:
    import torch
    from torch import Tensor, nn
    from torch.nn import Module
    from torch.nn import functional as F
else:

    class _LazyImport:
        def __init__(self, module: str) -> None:
            self._module = module

        def __getattr__(self, name: str) -> Any:
            if name.startswith("__"):  # Tools such as `inspect` probe for these, and must not import it.
                raise AttributeError(name)
            value = getattr(import_module(self._module), name)
            setattr(self, name, value)
            return value

    class _Placeholder:
        """Python lets a class change its base, unless that base is `object`."""

    class Module(_Placeholder):
        """A subclass of `torch.nn.Module`, from the moment that its first instance is made."""

        def __new__(cls, *args: Any, **kwargs: Any) -> "Module":
            if not issubclass(Module, nn.Module):
                Module.__bases__ = (nn.Module,)
            return super().__new__(cls)

    torch, nn, F = map(_LazyImport, ("torch", "torch.nn", "torch.nn.functional"))
    Tensor = Any  # For annotations only.
