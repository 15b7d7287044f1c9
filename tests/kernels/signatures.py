"""Prints `precompile.jsonl`: the kernels that a first training and suggestion call. Run it as a program."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import tagwright
from tagwright.kernels.cache import KernelCache
from tagwright.kernels.precompile import describe_call

load = KernelCache.load_overload


def print_and_load(cache, arguments, context):
    # A kernel that another kernel calls is compiled with that one.
    if not context.typing_context.callstack:
        print(json.dumps(describe_call(cache._py_func, arguments)))
    return load(cache, arguments, context)


KernelCache.load_overload = print_and_load
with TemporaryDirectory() as folder:
    # One thread would fit the sources in another order, and the two processes would then repeat more work.
    tagwright.train(Path(__file__).parents[2] / "examples/cooking.jsonl", threads=2).save(f"{folder}/model")
    tagwright.load(f"{folder}/model", threads=1).suggest("My bread is flat")
