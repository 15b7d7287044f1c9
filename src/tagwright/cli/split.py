"""`tagwright split`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from tagwright.cli import options
from tagwright.cli.notes import release_notes
from tagwright.cli.output import note, table, write_json, write_lines
from tagwright.errors import SettingsError

if TYPE_CHECKING:
    from tagwright.tools.split.manifest import Manifest

DIFFERENT = 1

_Text = str | None
_Size = float | None
Folder = Annotated[Path | None, Option("--output", "-o", metavar="FOLDER", help="Where to write the split.")]
By = Annotated[
    _Text,
    Option(metavar="WAY", help="random, time (the newest are held out) or group, which --group implies."),
]
Group = Annotated[_Text, Option(metavar="NAME", help="Keep together the posts that share this column.")]
PerUser = Annotated[bool, Option("--per-user", help="Hold out posts of each user, who keeps one or more.")]
TestSize = Annotated[
    _Size, Option(metavar="SIZE", help="A share, or a number of posts.  [default: 0.2, or 1 with --per-user]")
]
DevSize = Annotated[_Size, Option(metavar="SIZE", help="Likewise, for a development file.")]
Core = Annotated[
    list[str] | None,
    Option(metavar="[FIELD=]N,...", help="Prune until each user, item and tag is in N posts."),
]
TopTags = Annotated[int | None, Option(metavar="N", help="Keep only the N commonest tags.")]
Users = Annotated[int | None, Option(metavar="N", help="Keep only N users, drawn at random.")]
MaxHabit = Annotated[
    _Size, Option(metavar="SHARE", help="Take from each user the tags that are on more of their posts.")
]
Seed = Annotated[int | None, Option(metavar="N", help="The same data and seed give the same split.")]
Check = Annotated[
    Path | None, Option(metavar="MANIFEST", help="Split as a manifest says, and confirm the result.")
]


def split(
    data: options.DataPaths,
    output: Folder = None,
    by: By = None,
    group: Group = None,
    per_user: PerUser = False,
    test_size: TestSize = None,
    dev_size: DevSize = None,
    top_tags: TopTags = None,
    users: Users = None,
    max_habit: MaxHabit = None,
    core: Core = None,
    seed: Seed = None,
    check: Check = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
    columns: options.Columns = None,
    tag_separator: options.TagSeparator = None,
    encoding: options.Encoding = None,
    skip_bad_rows: options.SkipBadRows = False,
) -> None:
    """Split posts into files for training and testing."""
    from tagwright.io.schema import ReadOptions
    from tagwright.tools.split.manifest import SplitPlan
    from tagwright.tools.split.split import split_posts, verify_split

    reading = options.reading(columns, tag_separator, encoding, skip_bad_rows)
    chosen = _given(by=by, group=group, test_size=test_size, dev_size=dev_size, seed=seed, core=_levels(core))
    chosen |= _given(top_tags=top_tags, users=users, max_habit=max_habit, per_user=per_user or None)
    if check:
        if chosen or any(reading.values()):
            raise SettingsError("--check takes the split's options from the manifest; leave them out")
        manifest_path, manifest, differences = verify_split(data, check, output, overwrite)
        _confirm(differences, manifest_path)
    elif output:
        manifest = split_posts(
            data, ReadOptions(**reading), SplitPlan.from_options(**chosen), output, overwrite
        )
    else:
        raise SettingsError("give -o FOLDER to write a split, or --check MANIFEST to confirm one")
    release_notes()
    if as_json:
        write_json([manifest.model_dump(mode="json")])
    else:
        write_lines(_summary(manifest, output or Path()))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _levels(core: list[str] | None) -> dict[str, int] | None:
    levels = {}
    for given in options.listed(core):
        field, _, level = given.rpartition("=")
        # Whatever is not a number is refused, in the same words as 0.
        levels[field.removesuffix("s") or "all"] = int(level) if level.isdecimal() and len(level) < 10 else 0
    return levels or None


def _confirm(differences: list[str], manifest: Path) -> None:
    release_notes()
    for difference in differences:
        note(f"differs: {difference}")
    if differences:
        raise Exit(DIFFERENT)
    note(f"Confirmed: this data gives the split that {manifest} describes.")


def _summary(manifest: "Manifest", folder: Path) -> list[str]:
    counts = {str(folder / name): output.counts for name, output in manifest.outputs.items()}
    filters = [
        f"Filter pairs in {name}: {each['pairs']:,}." for name, each in counts.items() if "pairs" in each
    ]
    counts = {name: each for name, each in counts.items() if "pairs" not in each}
    total = sum(of_file["posts"] for of_file in counts.values())
    headings = list({heading: None for of_file in counts.values() for heading in of_file})
    rows = [
        [name, f"{of_file['posts'] / total:.1%}", *(f"{of_file.get(heading, 0):,}" for heading in headings)]
        for name, of_file in counts.items()
    ]
    reasons = (reason for reason in manifest.posts if reason != "read" and manifest.posts[reason])
    left_out = ", ".join(f"{manifest.posts[reason]:,} {reason.replace('_', ' ')}" for reason in reasons)
    return [
        *table([["", "share", *headings], *rows]),
        *filters,
        *([f"Left out: {left_out}."] if left_out else []),
    ]
