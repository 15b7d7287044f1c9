import doctest
import subprocess
import sys

import pytest

import tagwright
from tagwright import classifier


def test_the_public_names():
    assert sorted(tagwright.__all__) == [
        "DataError",
        "FeedbackError",
        "ModelFileError",
        "SettingsError",
        "Suggestion",
        "TagClassifier",
        "Tagger",
        "TagwrightError",
        "load",
        "train",
    ]
    for name in tagwright.__all__:
        assert getattr(tagwright, name).__name__ == name
        assert getattr(tagwright, name).__doc__
    assert not hasattr(tagwright, "Dataset")


@pytest.mark.parametrize("module", [tagwright, classifier])
def test_the_examples_in_docstrings(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


def imported_by(*arguments):
    script = "import sys, tagwright.cli.app as app; assert not app.run(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)], text=True)
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize("command", [[], ["train"], ["suggest"]])
def test_help_imports_nothing_slow(command):
    modules = imported_by(*command, "--help")
    assert "typer" in modules
    assert not modules & {"numpy", "numba", "rich"}


def test_one_suggestion_imports_only_what_it_needs(cooking_model):
    modules = imported_by("suggest", cooking_model, "flat loaf")
    assert "numba" in modules
    assert not modules & {"scipy.sparse", "polars", "pandas", "sklearn", "rich"}
