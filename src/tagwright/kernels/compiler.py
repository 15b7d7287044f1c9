"""Numba's compiler, less the steps that kernels do not need. It applies to no other functions.

- A helper is optimised only as part of each kernel that calls it, and gets no machine code of its own.
- A function that allocates nothing counts no references, and then one round of optimisation is enough.
- The type of an operation on given arguments is worked out once in a process.

`pipeline_class` is Numba's documented way to do this, but the methods with an underscore are private.
"""

import copy
from functools import partial
from typing import Any

from llvmlite.binding import Linkage
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering, NopythonRewrites

from tagwright.kernels.indexing import Lowering

_resolved: dict[tuple[Any, ...], tuple[Any, Any]] = {}


class Compiler(CompilerBase):  # type: ignore[misc]
    """Compiles one kernel or helper, for one list of argument types."""

    def define_pipelines(self) -> list[Any]:
        # A copy, because the user's own functions share the context.
        context = self.state.typingctx = copy.copy(self.state.typingctx)
        context.resolve_function_type = partial(_resolve_once, context.resolve_function_type)
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        ours = {NopythonRewrites: _ChooseSteps, NativeLowering: Lowering}
        passes.passes = [(ours.get(step, step), name) for step, name in passes.passes]
        passes.finalize()
        return [passes]


def _resolve_once(resolve: Any, function: Any, arguments: Any, keywords: Any) -> Any:
    if keywords or not isinstance(function, types.Function):
        return resolve(function, arguments, keywords)
    key = (function, *arguments)
    signature, implementation = _resolved.get(key, (None, None))
    # Numba keeps only the latest implementation, which may since have been chosen for a user's `fastmath`.
    if signature is None or function.get_impl_key(signature) is not implementation:
        signature = resolve(function, arguments, keywords)
        _resolved[key] = signature, signature and function.get_impl_key(signature)
    return signature


@register_pass(mutates_CFG=True, analysis_only=False)
class _ChooseSteps(NopythonRewrites):  # type: ignore[misc]
    """Decides how a function becomes machine code, once its types are known."""

    _name = "tagwright_choose_steps"

    def run_pass(self, state: Any) -> bool:
        context = state.targetctx = state.targetctx.subtarget(enable_nrt=_needs_reference_counts(state))
        if state.flags.no_cpython_wrapper:
            state.library = _HelperLibrary(context.codegen(), state.func_id.func_qualname)
            # Numba finds a helper's code by its entry point, which must be a distinct built-in function.
            context.get_executable = lambda *_: [].clear
        else:
            state.library = _KernelLibrary(context.codegen(), state.func_id.func_qualname)
            state.library.counts_references = context.enable_nrt
            state.library.enable_object_caching()
        # The rewrites are of array expressions, which allocate.
        return bool(context.enable_nrt and super().run_pass(state))


def _needs_reference_counts(state: Any) -> bool:
    """Return whether a function may make or return an array, or anything else that owns memory.

    Any other function only borrows its arguments, which its caller keeps alive.
    """

    def owns_memory(*kinds: Any) -> bool:
        return any(state.targetctx.data_model_manager[kind].contains_nrt_meminfo() for kind in kinds)

    def allocates(operation: Any, signature: Any) -> bool:
        name = getattr(operation, "op", "setitem")
        if name.endswith(("getitem", "setitem")):  # Only an array as the index or the value makes a copy.
            return owns_memory(*signature.args[1:])
        makes_tuple = name == "call" and isinstance(state.typemap[operation.func.name], types.NamedTupleClass)
        iterates = name == "iternext" or isinstance(signature.return_type, types.IteratorType)
        return owns_memory(signature.return_type) and not makes_tuple and not iterates

    return (
        owns_memory(state.return_type)
        or any(isinstance(kind, types.List | types.Set | types.DictType) for kind in state.typemap.values())
        or any(
            signature and allocates(operation, signature) for operation, signature in state.calltypes.items()
        )
    )


class _HelperLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a helper's code as Numba wrote it, for kernels to link."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Optimises a kernel together with its helpers."""

    _optimize_functions = _HelperLibrary._optimize_functions

    def _optimize_final_module(self) -> None:
        module = self._final_module
        for function in module.functions:
            # LLVM drops the unused arguments of a private function, and inlines one that is called once.
            if function.linkage == Linkage.linkonce_odr and not function.name.upper().startswith("NRT_"):
                function.linkage = Linkage.internal
        if self.counts_references:  # Numba's first two rounds take the counting out of loops.
            super()._optimize_functions(module)
            super()._optimize_final_module()
        else:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(module, builder)
