"""`tagwright suggest`."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tagwright
from tagwright.cli import options
from tagwright.cli.notes import release_notes
from tagwright.cli.output import note, write_json, write_lines
from tagwright.cli.progress import progress_bar
from tagwright.cli.suggestion_lines import suggestion_lines
from tagwright.errors import SettingsError


def suggest(
    model: options.ModelPath,
    text: Annotated[
        str | None, Argument(metavar="TEXT", help="The post's text; - reads standard input.")
    ] = None,
    title: Annotated[str | None, Option(metavar="T", help="The post's title.")] = None,
    user: Annotated[str | None, Option(metavar="U", help="Who is tagging.")] = None,
    item: Annotated[str | None, Option(metavar="I", help="What is tagged, if several users tag it.")] = None,
    time: Annotated[str | None, Option(metavar="WHEN", help="The post's time, as in 2024-01-31.")] = None,
    lang: Annotated[
        str | None, Option("--post-lang", metavar="L", help="The language that the post is written in.")
    ] = None,
    category: Annotated[str | None, Option(metavar="C", help="The post's category.")] = None,
    image: Annotated[str | None, Option(metavar="FILE", help="The post's picture.")] = None,
    video: Annotated[str | None, Option(metavar="FILE", help="The post's clip, with its sound.")] = None,
    audio: Annotated[str | None, Option(metavar="FILE", help="The post's sound.")] = None,
    known: Annotated[
        list[str] | None, Option(metavar="TAG", help="A tag already chosen. Repeatable.")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="The most tags to suggest for a post.")] = 5,
    threshold: Annotated[float | None, Option(metavar="P", help="The lowest score to keep.")] = None,
    precision: Annotated[
        float | None,
        Option(metavar="P", help="Use the lowest threshold that gave this precision on held-out posts."),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="TAG", help="Choose among these tags only. Repeatable.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="TAG", help="A tag to leave out. Repeatable.")
    ] = None,
    language: Annotated[
        str | None, Option(metavar="L", help="Show tags by the vocabulary's labels in this language.")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Show the words, posts, known tags and habits behind each tag.")
    ] = False,
    as_json: options.Json = False,
    data: Annotated[
        Path | None,
        Option(
            "--input",
            metavar="DATA",
            help="Suggest for each post of a file or a folder; - reads standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="OUT", help="Where --input's results go.  [default: standard output]"
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    sidecars: Annotated[
        bool,
        Option("--sidecars", help="Add the sure tags to XMP sidecars, beside the media of --input's folder."),
    ] = False,
    threads: options.Threads = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Suggest tags for one post, or for each post of a file."""
    post = {"text": text, "title": title, "known": known, "user": user, "item": item}
    post |= {"time": time, "lang": lang, "category": category, "image": image, "video": video, "audio": audio}
    choice: dict[str, Any] = {"k": k, "threshold": threshold, "precision": precision, "only": only or None}
    choice |= {"exclude": exclude, "language": language, "explain": explain}
    if data is None:
        _check_one(post, output, sidecars, cluster)
        _warn_of_path(text or "")
        tagger = tagwright.load(model, threads=threads, device=device)
        suggestions = tagger.suggest(**_with_input(post, encoding), **choice)
        _warn_of_unheeded(tagger, known, exclude, language)
        _write_one(suggestions, as_json)
        return
    from tagwright.tools.sidecars import check_sidecar_source, suggest_to_sidecars

    _check_many(post, output, [model, data], explain, overwrite)
    reading = options.reading(columns, tag_separator, encoding, skip_bad_rows)
    if sidecars:
        check_sidecar_source(data, reading["columns"])
    # A bar would be drawn over results that go to the same terminal.
    progress = progress_bar if output else None
    tagger = tagwright.load(model, threads=threads, device=device, cluster=cluster, progress=progress)
    suggesting = partial(suggest_to_sidecars, tagger) if sidecars else tagger.iter_results
    results = suggesting(data, **choice, **reading)
    _warn_of_unheeded(tagger, known, exclude, language)
    _write_many(results, output, overwrite, for_excel=data.suffix.lower() == ".xlsx" or bool(encoding))


def _check_one(post: dict[str, Any], output: Path | None, sidecars: bool, cluster: str | None) -> None:
    if cluster is not None:
        raise SettingsError("--cluster goes with --input; for one post, leave it out")
    if sidecars:
        raise SettingsError("--sidecars goes with --input, which takes a folder or one file of media")
    if all(value is None for value in post.values()):
        raise SettingsError("there is no post; give a TEXT, a --title, an --image, or --input DATA")
    if output:
        raise SettingsError("-o goes with --input; for one post, redirect the output of --json")


def _warn_of_path(text: str) -> None:
    """Or else the commonest tags would pass for the file's."""
    from tagwright.core.media import guess_media_field

    if text == "-" or not os.path.exists(text):  # noqa: PTH110 (Path's raises on a long text.)
        return
    if field := guess_media_field(Path(text)):
        note(f"{text} is taken as the post's text; to tag the file, give it as --{field}.")
    else:
        note(f"{text} is taken as the post's text; to tag the posts in it, give it as --input.")


def _warn_of_unheeded(
    tagger: "tagwright.Tagger", known: list[str] | None, exclude: list[str] | None, language: str | None
) -> None:
    for line in tagger.check_options(known=known, exclude=exclude, language=language):
        note(line)


def _check_many(
    post: dict[str, Any], output: Path | None, inputs: list[Path], explain: bool, overwrite: bool
) -> None:
    from tagwright.io.results import check_results_path

    if any(value is not None for value in post.values()):
        raise SettingsError(
            "--input reads every field from its file; leave out TEXT and such options as --title"
        )
    if output:
        check_results_path(output, overwrite=overwrite, inputs=inputs)
        if explain and output.suffix.lower() not in ("", ".jsonl"):
            raise SettingsError(
                f"{output} has no place for explanations; with --explain, write a .jsonl file"
            )


def _with_input(post: dict[str, Any], encoding: str | None) -> dict[str, Any]:
    if post["text"] != "-":
        return post
    try:
        return post | {"text": sys.stdin.buffer.read().decode(encoding or "utf-8-sig")}
    except (UnicodeError, LookupError):
        raise SettingsError(
            f"cannot read standard input as {encoding or 'UTF-8'}; give its --encoding"
        ) from None


def _write_one(suggestions: "list[tagwright.Suggestion]", as_json: bool) -> None:
    from tagwright.engine.predict import format_result

    if as_json:
        write_json([format_result("", suggestions)])
    else:
        write_lines(line for hit in suggestions for line in suggestion_lines(hit))


def _write_many(
    results: Iterable[dict[str, Any]], output: Path | None, overwrite: bool, for_excel: bool
) -> None:
    from tagwright.io.results import write_results

    if output:
        write_results(output, results, marked=for_excel, overwrite=overwrite)
        release_notes()
        note(f"Wrote {output}, with a row for each post, in the input's order.")
    else:
        write_json(results)
