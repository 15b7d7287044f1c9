"""The `suggest` command."""

import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import tagwright
from tagwright.cli import options
from tagwright.cli.output import format_count, print_json, print_lines, print_message, progress_bar
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    from tagwright.engine.explain import Explanation, SimilarPost

_PostOption = partial(Option, rich_help_panel="One post")
_FileOption = partial(Option, rich_help_panel="Many posts")
_NO_REASON = ("reason", "nothing in particular in this post")


def suggest(
    model: options.ModelPath,
    text: Annotated[
        str | None, Argument(metavar="TEXT", help="The post's text, plain or HTML. Use - for standard input.")
    ] = None,
    title: Annotated[str | None, _PostOption(metavar="TEXT", help="The post's title.")] = None,
    known: Annotated[
        list[str] | None,
        _PostOption(metavar="TAG", help="A tag that the post already has, which is evidence. Repeatable."),
    ] = None,
    user: Annotated[str | None, _PostOption(metavar="NAME", help="Who is tagging.")] = None,
    item: Annotated[
        str | None, _PostOption(metavar="NAME", help="What is tagged, if several users tag the same thing.")
    ] = None,
    time: Annotated[
        str | None, _PostOption(metavar="WHEN", help="The post's time, as in 2024-01-31.")
    ] = None,
    lang: Annotated[
        str | None, _PostOption("--post-lang", metavar="CODE", help="The language that it is written in.")
    ] = None,
    category: Annotated[str | None, _PostOption(metavar="NAME", help="The post's category.")] = None,
    image: Annotated[str | None, _PostOption(metavar="FILE", help="The post's picture.")] = None,
    video: Annotated[str | None, _PostOption(metavar="FILE", help="The post's clip, with its sound.")] = None,
    audio: Annotated[str | None, _PostOption(metavar="FILE", help="The post's sound or speech.")] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Suggest at most N tags for a post.")] = 5,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Leave out tags that score below this, from 0 to 1.")
    ] = None,
    precision: Annotated[
        float | None,
        Option(
            metavar="P",
            help="Instead of --threshold, use the lowest one at which this share of the suggestions can be "
            "expected to be right. Only for the method auto.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        Option(metavar="TAG", help="Choose only among these tags, however low they rank. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="TAG", help="Never suggest this tag. Repeatable.")
    ] = None,
    new_tags: options.NewTags = False,
    language: Annotated[
        str | None, Option(metavar="CODE", help="Show tags by the vocabulary's labels in this language.")
    ] = None,
    explain: Annotated[
        bool,
        Option(
            "--explain",
            help="Show the words, known tags, similar posts and history behind each tag. A number in "
            "brackets is how much that part adds to the tag's log-odds. This is dozens of times slower.",
        ),
    ] = False,
    as_json: options.Json = False,
    data: Annotated[
        Path | None,
        _FileOption(
            "--input",
            metavar="DATA",
            help="Suggest for each post of this file or folder, in order. Use - for standard input.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        _FileOption(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the results to a .jsonl, .csv or .parquet file.  [default: print JSON lines]",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    sidecars: Annotated[
        bool,
        _FileOption(
            "--sidecars",
            help="Also add tags to XMP sidecars beside the media of --input. Without --threshold or "
            "--precision, only tags that the model is sure of are added. The media are never changed.",
        ),
    ] = False,
    threads: options.Threads = None,
    device: options.Device = None,
    cluster: options.Cluster = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Suggest tags for one post, or for each post of a file.

    It prints each tag with a score from 0 to 1, best first. Tags match whatever their case.

    \b
      tagwright suggest site.model "My sourdough loaf is flat" -k 3
      tagwright suggest site.model "Chips in an air fryer" --new-tags
      tagwright suggest site.model --input new.csv -o suggested.csv
    """
    post = options.drop_unset(text=text, title=title, known=known, user=user, item=item, time=time, lang=lang)
    post |= options.drop_unset(category=category, image=image, video=video, audio=audio)
    selection: dict[str, Any] = {"k": k, "threshold": threshold, "precision": precision, "only": only or None}
    selection |= {"exclude": exclude, "language": language, "explain": explain, "new_tags": new_tags}
    if data is None:
        _check_single_post(post, output, sidecars, cluster)
        tagger = tagwright.load(model, threads=threads, device=device)
        if text == "-":
            post["text"] = _read_stdin(encoding)
        suggestions = tagger.suggest(**post, **selection)
        for warning in _list_warnings(tagger, new_tags, language, known=known, exclude=exclude):
            print_message(warning)
        _print_suggestions(suggestions, as_json)
        return

    from tagwright.io.results import write_results
    from tagwright.tools.sidecars import check_sidecar_source, suggest_to_sidecars

    _check_many_posts(post, output, [model, data], explain, overwrite)
    read_options = options.parse_read_options(columns, tag_separator, encoding, skip_bad_rows)
    if sidecars:
        check_sidecar_source(data, read_options.columns or {})
    progress = progress_bar if output else None  # A bar would be drawn over printed results.
    tagger = tagwright.load(model, threads=threads, device=device, cluster=cluster, progress=progress)
    iter_results = partial(suggest_to_sidecars, tagger) if sidecars else tagger.iter_results
    results = iter_results(data, **selection, **options.to_keywords(read_options))
    for warning in _list_warnings(tagger, new_tags, language, exclude=exclude):
        print_message(warning)
    if output:
        for_excel = data.suffix.lower() == ".xlsx" or bool(encoding)
        marks_new = new_tags or tagger.always_proposes_new_tags
        write_results(output, results, bom=for_excel, overwrite=overwrite, marks_new=marks_new)
        print_message(f"Wrote {output}, with a row for each post, in the input's order.")
    else:
        print_json(results)


def _list_warnings(
    tagger: "tagwright.Tagger", new_tags: bool, language: str | None, **tags: list[str] | None
) -> list[str]:
    """Return the notes on ignored options. A tag that the model lacks still keeps a new tag out."""
    are_tags_used = new_tags or tagger.always_proposes_new_tags
    return tagger.check_options(language=language, **({} if are_tags_used else tags))


def _check_single_post(
    post: dict[str, Any], output: Path | None, sidecars: bool, cluster: str | None
) -> None:
    from tagwright.core.media import guess_media_field

    if cluster is not None:
        raise SettingsError("--cluster goes with --input; for one post, leave it out")
    if sidecars:
        raise SettingsError("--sidecars goes with --input, which takes a folder or one file of media")
    if not post:
        raise SettingsError("there is no post; give a TEXT, a --title, an --image, or --input DATA")
    if output:
        raise SettingsError("-o goes with --input; for one post, redirect the output of --json")
    # A path given as the text would get the commonest tags, which would pass for the file's.
    text = post.get("text", "")
    if text != "-" and os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a long text.)
        field = guess_media_field(Path(text))
        remedy = f"the file, give it as --{field}" if field else "the posts in it, give it as --input"
        print_message(f"{text} is taken as the post's text; to tag {remedy}.")


def _check_many_posts(
    post: dict[str, Any], output: Path | None, inputs: list[Path], explain: bool, overwrite: bool
) -> None:
    from tagwright.io.outputs import check_output
    from tagwright.io.results import SUGGESTIONS

    if post:
        raise SettingsError(
            "--input reads every field from its file; leave out TEXT and options like --title"
        )
    if output:
        check_output(output, SUGGESTIONS, overwrite=overwrite, inputs=inputs)
        if explain and output.suffix.lower() not in ("", ".jsonl"):
            raise SettingsError(f"{output} cannot hold explanations; with --explain, write a .jsonl file")


def _read_stdin(encoding: str | None) -> str:
    try:
        return sys.stdin.buffer.read().decode(encoding or "utf-8-sig")
    except (UnicodeError, LookupError):
        name = encoding or "UTF-8"
        raise SettingsError(f"cannot read standard input as {name}; give its --encoding") from None


def _print_suggestions(suggestions: "list[tagwright.Suggestion]", as_json: bool) -> None:
    from tagwright.engine.predict import format_result

    if as_json:
        print_json([format_result("", suggestions)])
        return
    for hit in suggestions:
        print_lines([f"{hit.score:.3f}  {hit.tag}" + (f"  <{hit.id}>" if hit.id else "  (new)" * hit.new)])
        if hit.explanation:
            rows = list(_explanation_rows(hit.explanation)) or [_NO_REASON]
            print_lines(f"       {kind:<8} {reason}" for kind, reason in rows)


def _explanation_rows(why: "Explanation") -> Iterator[tuple[str, str]]:
    if why["words"]:
        words = ", ".join(_format_effect(word["word"], word["drop"]) for word in why["words"])
        yield "words", f"{words}; if deleted, {why['score_without_words']:.3f}"
    if why["known"]:
        yield "known", ", ".join(_format_effect(known["tag"], known["drop"]) for known in why["known"])
    if why["similar_posts"]:
        yield "similar", ", ".join(map(_format_similar_post, why["similar_posts"]))
    for field, history in (("user", why["user"]), ("item", why["item"])):
        if history:
            uses = format_count(history["uses"], "earlier post")
            yield field, _format_effect(f"on {uses}", history["drop"])


def _format_similar_post(post: "SimilarPost") -> str:
    name = f"post {post['id']}" if post["id"] else f"row {post['row']}"
    return f"{name} ({post['similarity']:.0%})"


def _format_effect(cause: str, drop: float) -> str:
    return f"{cause} ({drop:+.1f})" if round(drop, 1) else cause
