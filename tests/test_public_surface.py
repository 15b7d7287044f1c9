import doctest
import inspect
import platform
import subprocess
import sys
from importlib import import_module
from operator import attrgetter

import pytest

import tagwright
from tagwright.cli.app import build_command
from tagwright.engine.options import InputOptions, SuggestOptions

# Whatever was released stays: these tables only grow.
CALLS = {
    "train": "posts=None, method='auto', *, vocabulary=None, vocabulary_only=False, include=None, "
    "encoder=None, untagged=None, "
    "settings=None, threads=None, seed=0, device=None, cluster=None, progress=None, **options",
    "apply": "place, model=None, *, write=False, vocabulary=None, precision=None, threshold=None, k=5, "
    "all=False, new_tags=False, limit=None, closed=False, allow_worse=False, threads=None, "
    "progress=None, **options",
    "discover": "posts, size=None, *, progress=None, **options",
    "load": "path, *, threads=None, device=None, cluster=None, progress=None",
    "Tagger.suggest": "text=None, *, title=None, known=None, user=None, item=None, time=None, lang=None, "
    "category=None, image=None, video=None, audio=None, vector=None, k=5, **options",
    "Tagger.suggest_many": "posts, k=5, **options",
    "Tagger.iter_results": "posts, k=5, **options",
    "Tagger.evaluate": "posts, k=(1, 3, 5), *, reveal=None, seed=0, propensity=(0.55, 1.5), "
    "new_tags=False, **options",
    "Tagger.evaluate_in_detail": "posts, k=(1, 3, 5), *, reveal=None, seed=0, propensity=(0.55, 1.5), "
    "new_tags=False, **options",
    "Tagger.iter_predictions": "posts, k=5, **options",
    "Tagger.copy_in_memory": "",
    "Tagger.find_tags": "tags, language=None",
    "Tagger.find_threshold": "precision, k=5",
    "Tagger.check_options": "*, known=None, exclude=None, language=None",
    "Tagger.has_known_terms": "text",
    "Tagger.transcribe": "post, strict=False",
    "Tagger.learn": "post, accepted, rejected=(), *, key=None",
    "Tagger.complete": "prefix, k=10, *, language=None",
    "Tagger.save": "path, *, overwrite=False",
    "Tagger.info": "",
    "TagClassifier": "method='label-tree', threads=None, seed=0, settings=None",
    "TagClassifier.fit": "X, y",
    "TagClassifier.top_k": "X, k=5",
    "TagClassifier.predict": "X, k=None, threshold=None",
    "TagClassifier.predict_scores": "X, k=None, threshold=None",
    "TagClassifier.score": "X, y, k=5, sample_weight=None",
}
PROPERTIES = {"Tagger.always_proposes_new_tags", "Tagger.media_fields", "Tagger.model", "Tagger.vocabulary"}
READING = "--column --tag-separator --encoding --skip-bad-rows"
COMMANDS = {
    "apply": "--model --vocabulary --precision --threshold -k --all --new-tags --write --output -o "
    "--limit --closed --watch --allow-worse --metrics-port "
    f"--overwrite --json --threads --language {READING}",
    "undo": "",
    "review": f"--model --vocabulary --port --new-tags --threads --language {READING}",
    "train": "--output -o --from --method --with --vocabulary --encoder --set --threads --seed --device "
    f"--cluster --overwrite --untagged --vocabulary-only --allow-worse --language {READING}",
    "suggest": "--title --user --item --time --post-lang --category --image --video --audio --known -k "
    "--threshold --precision --only --exclude --language --explain --json --input --output -o --sidecars "
    f"--new-tags --overwrite --threads --device --cluster {READING}",
    "evaluate": "-k --reveal --seed --overwrite --report --propensity --new-tags --json --threads --device "
    f"{READING}",
    "compare": "--method --set --test --folds --vocabulary -k --metric --reveal --propensity --timeout "
    f"--cache --overwrite --output -o --report --json --threads --seed --device --language {READING}",
    "tune": "--method --with --set --budget --trials --metric --reveal --vocabulary --json --threads --seed "
    f"--device --language {READING}",
    "info": "--json",
    "methods": "--json",
    "inspect": "--test --vocabulary --json --column --tag-separator --encoding --language",
    "split": "--output -o --by --group --per-user --test-size --dev-size --top-tags --users --max-habit "
    f"--core --seed --check --overwrite --json {READING}",
    "discover": "--output -o --size --overwrite --column --encoding --skip-bad-rows",
    "audit": f"--output -o --overwrite --all --report --apply --with --threads --seed {READING}",
    "consensus": f"--output -o --method --threshold --overwrite --user-table --json {READING}",
    "synonyms": f"--output -o --overwrite --threshold --threads {READING}",
    "feedback": "--output -o --overwrite --erase-user",
    "tags": "--json",
    "serve": "--host --port --workers --allow-origin --private",
}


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
        "apply",
        "discover",
        "load",
        "train",
    ]
    for name in tagwright.__all__:
        assert getattr(tagwright, name).__name__ == name
        assert getattr(tagwright, name).__doc__
    assert not hasattr(tagwright, "Dataset")


@pytest.mark.parametrize("name", CALLS)
def test_the_parameters_of_each_call(name):
    call = attrgetter(name)(tagwright)
    given = inspect.signature(call).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"])
    assert str(bare) == f"({CALLS[name]})"
    assert call.__doc__


def test_the_keywords_that_calls_share():
    assert {*InputOptions.__annotations__} == {
        "columns",
        "tag_separator",
        "encoding",
        "skip_bad_rows",
        "language",
    }
    assert {*SuggestOptions.__annotations__} == {
        "threshold",
        "precision",
        "only",
        "exclude",
        "explain",
        "new_tags",
        "language",
    }


def test_a_tagger_shows_nothing_else(cooking_model):
    shown = {f"Tagger.{name}" for name in dir(tagwright.load(cooking_model)) if not name.startswith("_")}
    assert shown == PROPERTIES | {name for name in CALLS if name.startswith("Tagger.")}


def test_the_commands_and_their_options():
    found = {
        name: {option for each in command.params for option in each.opts if option.startswith("-")}
        for name, command in build_command().commands.items()
    }
    assert found == {name: set(options.split()) for name, options in COMMANDS.items()}


@pytest.mark.parametrize(
    "module",
    ["", ".classifier", ".engine.predict", ".errors", ".tagger", ".tools.discover.topics", ".training"],
)
def test_the_examples_in_docstrings_run(module, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(examples.parent)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    names = {"tagger": tagwright.train("examples/cooking.jsonl")} if module == ".tagger" else {}
    failed, attempted = doctest.testmod(
        import_module(f"tagwright{module}"), extraglobs=names, optionflags=doctest.ELLIPSIS
    )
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
    assert not modules & {"scipy.linalg", "tagwright.cli.train"}


@pytest.mark.skipif(platform.machine() == "aarch64", reason="LightGBM needs scikit-learn first there")
def test_training_imports_only_what_it_needs(examples, tmp_path):
    modules = imported_by("train", examples / "cooking.jsonl", "-o", tmp_path / "model", "--threads", 1)
    assert not modules & {"pandas", "sklearn", "scipy.stats"}
