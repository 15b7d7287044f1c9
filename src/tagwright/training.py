"""The calls that train a `Tagger`."""

import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from tagwright.core.runtime import Progress
from tagwright.engine.options import InputOptions, make_runtime
from tagwright.engine.retrain import drop_erased_posts, record_erasures, retrain_model
from tagwright.engine.train import (
    add_shortcuts,
    connect_readers,
    parse_settings,
    read_training_input,
    train_model,
)
from tagwright.errors import FeedbackError, ModelFileError
from tagwright.io.outputs import check_output
from tagwright.io.schema import ReadOptions
from tagwright.kernels.precompile import precompiling
from tagwright.methods.registry import DEFAULT_METHOD, find_method
from tagwright.storage.feedback_log import FeedbackLog
from tagwright.storage.feedback_rows import Erasure
from tagwright.storage.model import MODEL_FILE, Model
from tagwright.storage.model_log import ModelLog
from tagwright.storage.peoples_tags import read_with_peoples_tags
from tagwright.storage.saving import check_no_tags_are_lost
from tagwright.tagger import Tagger

logger = logging.getLogger(__name__)


def train(
    posts: Any = None,
    method: str = DEFAULT_METHOD,
    *,
    vocabulary: Any = None,
    vocabulary_only: bool = False,
    include: Iterable[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    untagged: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int = 0,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    **options: Unpack[InputOptions],
) -> Tagger:
    """Learn to suggest tags from tagged posts, from a vocabulary, or from both.

    With untagged posts and no vocabulary, the model only proposes new tags, until `learn` gives it some.
    Notes on the data, such as how many posts were duplicates, go to the `tagwright` logger.

    Args:
        posts: The posts: a path, several paths, dicts, or a pandas or Polars frame.
        method: One of the methods that `tagwright methods` lists. The default is `"auto"`.
        vocabulary: The tags' ids, aliases, descriptions and labels, in any form that `posts` may have,
            or a list of their names. Several files are merged, and tags that they lack are learnt too.
            `auto` can do with a vocabulary alone, and then suggests from the tags' names.
        vocabulary_only: Whether to learn and suggest only the tags that `vocabulary` lists, whatever other
            tags the posts and later feedback have.
        include: Further methods whose evidence `auto` is to weigh.
        encoder: A pretrained text encoder: a name on Hugging Face, a folder, or `"auto"` to choose one.
        untagged: What a post without tags means: `"unknown"` (it is not tagged yet), `"none"` (no tag fits
            it), or by default `"auto"`, which tells from the data.
        settings: The method's own settings by name, which `tagwright methods NAME` lists. For a source of
            `auto`, write `method.key`, as in `{"label-tree.trees": 3}`.
        threads: How many threads to use. The default is all cores.
        seed: The same data, settings and seed give the same model.
        device: Where an encoder runs and networks train, such as `"cuda"`. The default is the CPU.
        cluster: The address of a Dask scheduler, whose workers train label trees. For `label-tree` and
            `one-vs-all` they also read the files, if they can see them, and make the features.
        progress: Shows progress. `progress(stage, total)` must be a context manager that yields a function,
            which is called with the number of steps just done. `total` is `None` where it is unknown.
        **options: How to read the posts; see `InputOptions`.

    Returns:
        A tagger, which is in memory until it is saved.

    Raises:
        DataError: If the posts cannot be read, or there is nothing to learn from.
        SettingsError: If a method, a setting or an option is unknown or out of range.

    Examples:
        >>> import tagwright
        >>> tagger = tagwright.train("examples/cooking.jsonl")
        >>> tagger.suggest("My espresso tastes sour", k=1)[0].tag
        'coffee'
    """
    runtime = make_runtime(threads, seed, progress, device, cluster)
    method_type = find_method(method)
    settings = add_shortcuts(settings, encoder, untagged, vocabulary_only or None)
    parsed = parse_settings(method_type, include, settings)
    with connect_readers(method_type, parsed, runtime) as readers:
        posts, entries = read_training_input(posts, vocabulary, ReadOptions(**options), runtime, readers)
        with precompiling() if method_type.name == DEFAULT_METHOD and runtime.threads > 1 else nullcontext():
            model = train_model(posts, entries, method_type, parsed, runtime)
    return Tagger(model, replace(runtime, cluster=""))


def retrain(
    source: Path,
    output: Path,
    posts: Any = None,
    method: str | None = None,
    *,
    vocabulary: Any = None,
    vocabulary_only: bool | None = None,
    include: Iterable[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    untagged: str | None = None,
    settings: Mapping[str, Any] | None = None,
    threads: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    allow_worse: bool = False,
    **options: Unpack[InputOptions],
) -> Tagger:
    """Train a new model on the data and on an old model's feedback, as `tagwright train --from` does.

    The arguments are those of `train`. The old model at `source` supplies the method, vocabulary, settings
    and seed wherever they are left out. `include` and `settings` add to its own, and an empty `encoder`
    removes its encoder. A model keeps no posts, so without `posts` only the feedback is learnt. `output` is
    where the new model will be saved, and the feedback of a model there is learnt too.

    Returns:
        A tagger that follows the old model's log, so saving it takes along whatever has arrived meanwhile.

    Raises:
        DataError: If the data is missing or untagged, so that what the old model knew would be lost. Or if
            the new model is clearly worse, unless `allow_worse` is set or a user has been erased since.
        FeedbackError: If the old model has learnt from feedback that cannot be found.
    """
    runtime = make_runtime(threads, seed or 0, progress, device, cluster)
    settings, read_options = (
        add_shortcuts(settings, encoder, untagged, vocabulary_only),
        ReadOptions(**options),
    )
    model = retrain_model(
        source, output, posts, vocabulary, method, include, settings, seed, read_options, runtime, allow_worse
    )
    return Tagger(model, runtime, source)


def train_to_file(
    posts: list[Path] | None,
    output: Path,
    *,
    from_model: Path | None = None,
    overwrite: bool = False,
    allow_worse: bool = False,
    **options: Any,
) -> Tagger:
    """Train or retrain a model and save it, as `tagwright train` does.

    The output is checked before the work begins. The posts of users who were erased from a model at `output`
    are left out, with or without `from_model`.

    Args:
        posts: The files of posts, if there are any.
        output: Where to write the model.
        from_model: The model to `retrain`, if any.
        overwrite: Whether a file at `output` may be replaced even if it is not a model, or is one that had
            tagged posts while `posts` has none.
        allow_worse: Whether to save a model that is clearly worse than `from_model`.
        **options: As in `train`. Those that are None take their defaults.
    """
    options = {key: value for key, value in options.items() if value is not None}
    inputs = [*(posts or ()), *options.get("vocabulary", ())]
    check_output(output, MODEL_FILE, overwrite=overwrite, inputs=inputs)
    replaced = _describe_replaced(output) if output.is_file() else None
    if from_model:
        tagger = retrain(from_model, output, posts, allow_worse=allow_worse, **options)
    elif posts and replaced and replaced.erasures:
        input_options = {key: options[key] for key in InputOptions.__annotations__ if key in options}
        all_posts = read_with_peoples_tags(posts, ReadOptions(**input_options), spill=True)
        model = train(drop_erased_posts(all_posts, replaced.erasures), **options).model
        runtime = make_runtime(options.get("threads"), model.seed, None, options.get("device"), None)
        tagger = Tagger(record_erasures(model, replaced.erasures), runtime)
    else:
        tagger = train(posts, **options)
    if posts and replaced and replaced.n_posts and not (overwrite or tagger.info()["posts"]):
        check_no_tags_are_lost(output)
    tagger.save(output, overwrite=overwrite)
    if replaced and not replaced.n_tags and not tagger.always_proposes_new_tags:
        logger.warning(f"{output} now has tags of its own, so it proposes new ones only with --new-tags.")
    if replaced and not from_model and FeedbackLog.beside(output).exists():
        logger.warning(
            f"The feedback and tag edits of the earlier {output} apply on top of this model. "
            f"To learn from them, add --from {output}; to start afresh, delete the model and train again."
        )
    return tagger


class _Replaced(NamedTuple):
    n_posts: int
    n_tags: int
    erasures: frozenset[Erasure]


def _describe_replaced(path: Path) -> _Replaced | None:
    with suppress(ModelFileError):  # It may be damaged, or no model at all.
        model = Model.load(path)
        with suppress(FeedbackError):
            model = ModelLog(model, path).updated_model()
        return _Replaced(model.n_posts, len(model.vocabulary), model.erasures)
    return None
