"""The `apply` and `undo` commands."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import format_count, print_json, print_lines, print_message, progress_bar
from tagwright.errors import DataError, SettingsError

if TYPE_CHECKING:
    from tagwright.tools.apply.apply import ApplyResult, Change, Job
    from tagwright.tools.apply.kept import Kept, KeptTags

_MAX_COUNTS = 12

PlacePath = Annotated[
    Path,
    Argument(
        metavar="PLACE",
        help="A folder of notes or photos, a file such as BibTeX or CSV, or a site: "
        "github:OWNER/REPO, gitea:URL/OWNER/REPO or wordpress:URL.",
    ),
]
PlaceModel = Annotated[
    Path | None, Option("--model", metavar="MODEL", help="Use this model.  [default: learn from PLACE]")
]


def apply(
    place: PlacePath,
    model: PlaceModel = None,
    vocabulary: options.Vocabulary = None,
    precision: Annotated[
        float | None,
        Option(metavar="P", help="Add tags of which this share should be right.  [default: 0.8]"),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="P", help="Instead, add tags that score P or more.")
    ] = None,
    k: Annotated[int, Option("-k", metavar="N", help="Add at most N tags to a post.")] = 5,
    all_posts: Annotated[bool, Option("--all", help="Add to the tagged posts too.")] = False,
    new_tags: Annotated[
        bool,
        Option(
            "--new-tags", help="Also add phrases of the post as new tags, and make tags that a site lacks."
        ),
    ] = False,
    write: Annotated[
        bool, Option("--write", help="Change the posts.  [default: only show the diff]")
    ] = False,
    limit: Annotated[
        int | None, Option(metavar="N", help="Change at most N posts.  [default: 200 on a site]")
    ] = None,
    closed: Annotated[bool, Option("--closed", help="Tag closed issues too.")] = False,
    watch: Annotated[
        float | None, Option(metavar="SECONDS", help="Keep running, and look for changes this often.")
    ] = None,
    allow_worse: Annotated[
        bool,
        Option(
            "--allow-worse",
            help="On a site or with --watch, use a retrained model even if it is clearly worse.",
        ),
    ] = False,
    metrics_port: Annotated[
        int | None,
        Option(metavar="N", help="With --watch, serve /metrics on this port of 127.0.0.1."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write the new tags to a .csv, .jsonl or .parquet file."
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    threads: options.Threads = None,
    language: options.Language = None,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Tag the untagged posts of a folder, a file or a site, where they are.

    It learns from the tagged posts, shows a diff of the tags that it is sure of, and says why any other post
    gets none. With --write it changes the posts, and only their tags. A site's credentials come from
    GITHUB_TOKEN, GITEA_TOKEN, or WORDPRESS_USER and WORDPRESS_PASSWORD.

    \b
      tagwright apply notes/
      tagwright apply notes/ --write
      tagwright apply export.xml -o new-tags.csv
      tagwright apply github:owner/repo --write --watch 60
    """
    from tagwright.io.outputs import check_output
    from tagwright.io.results import SUGGESTIONS, write_results
    from tagwright.tools.apply.apply import Job

    if watch is None and metrics_port:
        raise SettingsError("--metrics-port is for a command that keeps running; add --watch 60")
    if metrics_port is not None and not 1 <= metrics_port <= 65535:
        raise SettingsError(f"--metrics-port takes a number from 1 to 65535, not {metrics_port}")
    if watch is not None and output:
        raise SettingsError("--watch has no end, so -o cannot be written; use --json")
    reading = options.parse_read_options(columns, tag_separator, encoding, skip_bad_rows, language)
    if output:
        check_output(output, SUGGESTIONS, overwrite=overwrite, inputs=[place, model, *(vocabulary or ())])
    job = Job(
        place,
        reading,
        model,
        vocabulary or None,
        write,
        precision,
        threshold,
        k,
        all_posts,
        new_tags,
        limit,
        closed,
        allow_worse,
        threads,
        progress_bar,
    )
    if watch is not None:
        return _watch(job, watch, as_json, metrics_port)
    changes = job.run(job.open())
    if output:
        results = (
            {"id": each.id, "number": str(each.number), "title": each.title, "tags": each.to_json()["added"]}
            for each in changes
        )
        fields = () if all(change.id for change in changes) else ("number", "title")
        write_results(output, results, fields, overwrite=overwrite, marks_new=new_tags)
    for name, reason in changes.notes:
        print_message(f"{name}: {reason}")
    _print_changes(changes, as_json, output)
    for line in (*_describe_kept(changes.kept), _summarise(changes, job, output)):
        print_message(line)
    return _check_none_failed(changes.n_failed)


def undo(place: PlacePath) -> None:
    """Take back the last run that wrote tags to a folder, a file or a site.

    A file that has not changed since gets its old bytes again. From any other, and from a site, only the
    run's tags are removed. Run it again to take back the run before.

    \b
      tagwright undo notes/
    """
    from tagwright.tools.apply.undo import undo as undo_last_run

    plan = undo_last_run(place)
    print_lines(plan.format_diff())
    for row, problem in sorted(plan.problems.items()):
        print_message(f"{plan.collection.get_name(row)}: {problem}")
    print_message(f"Took back the last run's tags from {format_count(len(plan.changes), 'post')}.")
    _check_none_failed(plan.n_failed)


def _watch(job: "Job", seconds: float, as_json: bool, metrics_port: int | None) -> None:
    """Print each round's changes, and of its messages only those that the round before did not have."""
    from tagwright.server.watch_metrics import serve_metrics
    from tagwright.tools.apply.watch import watch

    earlier: list[str] = []
    shown: list[Change] | None = None
    with serve_metrics(metrics_port) if metrics_port else nullcontext(lambda result: None) as record:
        for result in watch(job, seconds):
            record(result)
            if isinstance(result, Exception):
                messages = [f"error: {result} [the watch goes on]"]
            elif result is None:
                messages = [line for line in earlier if not line.startswith("error: ")]
            else:
                messages = [*(f"{name}: {why}" for name, why in result.notes), *_describe_kept(result.kept)]
            known, earlier = set(earlier), messages
            for message in messages:
                if message not in known:
                    print_message(message)
            if isinstance(result, Sequence) and (shown is None or (result and [*result] != shown)):
                _print_changes(result, as_json)
                print_message(_summarise(result, job))
                shown = [*result]


def _print_changes(changes: "ApplyResult", as_json: bool, output: Path | None = None) -> None:
    if as_json:
        print_json(change.to_json() for change in changes)
    elif changes.is_writable:
        print_lines(changes.diff)
    elif not output:
        print_lines(
            f"{change.id or change.number}: {', '.join(hit.tag for hit in change.added)}"
            for change in changes
        )


def _describe_kept(kept: "KeptTags") -> list[str]:
    def join(counts: Iterable[tuple[str, "Kept"]]) -> str:
        return ", ".join(f"{name} {each.kept:,} of {each.added:,}" for name, each in counts)

    if not (total := kept.total).added:
        return []
    share, tags = f"{total.kept / total.added:.0%}", list(kept.by_tag.items())
    return [
        f"People have kept {total.kept:,} of the {format_count(total.added, 'tag')} added before ({share}).",
        f"  By tag: {join(tags[:_MAX_COUNTS])}{', ...' * (len(tags) > _MAX_COUNTS)}",
        f"  By month: {join(list(kept.by_month.items())[-_MAX_COUNTS:])}",
    ]


def _summarise(changes: "ApplyResult", job: "Job", output: Path | None = None) -> str:
    from tagwright.io.sites.address import name_place, parse_address

    place, address = name_place(job.place), parse_address(job.place)
    if not changes.n_candidates and address and address.repository and not job.closed:
        return "There is no untagged open issue. To add to tagged ones, give --all; to closed ones, --closed."
    if not changes.n_candidates:
        return "There is no untagged post. To add to tagged ones, give --all."
    left = f" {changes.n_left:,} more can be tagged: run it again, or raise --limit." * bool(changes.n_left)
    if not changes:
        lower = "" if changes.threshold is None else "lower "
        hint = f" Give a {lower}--threshold, or run: tagwright review {place}" * (not changes.n_failed)
        return f"No tags to add to {format_count(changes.n_candidates, 'post')}.{left}{hint}"
    tags = format_count(sum(len(change.added) for change in changes), "tag")
    summary = f"{tags} to {len(changes):,} of {format_count(changes.n_candidates, 'post')}.{left}"
    if job.write:
        return f"Added {summary} To take that back: tagwright undo {place}"
    if output:
        return f"Wrote {output}, which adds {summary}"
    remedy = "add --write" if changes.is_writable else "give -o FILE for a table to import"
    return f"Would add {summary} Nothing was changed; {remedy}."


def _check_none_failed(n_failed: int) -> None:
    if n_failed:
        raise DataError(f"{format_count(n_failed, 'post')} could not be written, for the reasons above")
