"""The commands that work on a model's feedback log: `feedback` for its rows, and `tags` for its tag edits."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from tagwright.cli import options
from tagwright.cli.output import format_count, print_json, print_lines, print_message
from tagwright.errors import SettingsError

_ACTIONS = "list, rename OLD NEW, merge TAG... INTO, apply FILE, block TAG..., unblock TAG... or undo"


def feedback(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model file, or a .feedback log whose model is gone.")
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write the rows to a .jsonl file that only you can read.  [default: print them]",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    erase_user: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Permanently delete this user's rows, their history in the model, and the tags that only "
            "they used. Data files, exports and backups are not touched.",
        ),
    ] = None,
) -> None:
    """Export a model's feedback, or erase one user.

    The export has a JSON line for each row as it was sent, oldest first. `train` and `evaluate` can read it
    as data, but `train --from` makes better use of feedback.

    \b
      tagwright feedback site.model -o feedback.jsonl
      tagwright feedback site.model --erase-user alice
    """
    from tagwright.engine.learn import export_feedback, read_feedback

    if erase_user is not None and (output or not erase_user):
        raise SettingsError("--erase-user takes a user's name, and no -o; export in a separate command")
    if erase_user:
        print_message(_erase_user(model, erase_user))
    elif output:
        print_message(f"Wrote {format_count(export_feedback(model, output, overwrite), 'row')} to {output}.")
    else:
        print_json(read_feedback(model))


def tags(
    model: options.ModelPath,
    action: Annotated[
        list[str] | None,
        Argument(metavar="ACTION", help="One of the actions above. Quote a tag that has spaces."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List a model's tags, or rename, merge or block some.

    An edit needs no retraining. It is written to the model file and its feedback log, and a running server
    applies it at once. A tag keeps answering to its former names.

    \b
    Actions:
      list               List every tag, commonest first. This is the default.
      rename OLD NEW     Give a tag another name.
      merge TAG... INTO  Merge tags into the LAST one named.
      apply FILE         Merge every group in a file that `synonyms` wrote.
      block TAG...       Never suggest these tags, which need not exist yet.
      unblock TAG...     Suggest them again.
      undo               Take back the latest edit. Repeat to go further back.

    \b
      tagwright tags site.model merge sour-dough sourdough
    """
    from tagwright.engine.edit import TagEditor

    if action and action != ["list"]:
        change, message = _edit_tags(model, action)
        print_message(message)
        if as_json:
            print_json([{"action": action[0], **change}])
    elif as_json:
        print_json([list(TagEditor(model).list_tags())])
    else:
        print_lines(map(_format_tag, TagEditor(model).list_tags()))


def _erase_user(model: Path, user: str) -> str:
    """Erase a user, and return a message that says what went."""
    from tagwright.engine.erase import erase_user

    erased = erase_user(model, user)
    rows = f"Erased {format_count(erased.n_rows, 'row')} of the user {user!r}"
    if not erased.has_model:
        return f"{rows}."
    if not (erased.n_rows or erased.n_tags or erased.had_history):
        return (
            f"Found no rows, history or own tags of a user {user!r}; check the name, and its case. If they "
            "were erased before, `train --from` clears whatever the model has left."
        )
    history = ", their history in the model," if erased.had_history else ""
    return (
        f"{rows}{history} and {erased.n_tags:,} of the model's tags that only they had used. "
        "The next training removes what the model's weights learnt from their posts."
    )


def _edit_tags(model: Path, action: list[str]) -> tuple[dict[str, Any], str]:
    """Make one edit, and return what changed, both for --json and as a message."""
    from tagwright.engine.edit import TagEditor

    match action:
        case ["rename", old, new]:
            (editor := TagEditor(model)).rename(old, new)
            return {"tags": [old], "into": new}, f"Renamed {editor.current_name(old)!r} to {new!r}."
        case ["merge", *names, into] if names:
            (editor := TagEditor(model)).merge(names, into)
            merged, target = map(editor.current_name, names), editor.current_name(into)
            return {"tags": names, "into": into}, f"Merged {_quote(merged)} into {target!r}."
        case ["apply", file]:
            n_merged = TagEditor(model).apply(Path(file))
            return {"merged": n_merged}, f"Merged {format_count(n_merged, 'tag')}."
        case ["block", *names] if names:
            TagEditor(model).block(names)
            return {"tags": names}, f"Blocked {_quote(names)}."
        case ["unblock", *names] if names:
            (editor := TagEditor(model)).unblock(names)
            return {"tags": names}, f"Unblocked {_quote(map(editor.current_name, names))}."
        case ["undo"]:
            edits = TagEditor(model).undo()
            undone, names = edits[0].action, [edit.tag for edit in edits]
            return {"undone": undone, "tags": names}, f"Undid the {undone} of {_quote(names)}."
    raise SettingsError(f"after MODEL, give {_ACTIONS}, and quote a tag that has spaces")


def _format_tag(tag: dict[str, Any]) -> str:
    remarks: list[str] = [state for state in ("new", "blocked", "deprecated") if state in tag]
    if "formerly" in tag:
        remarks.append(f"formerly {_quote(tag['formerly'])}")
    identifier = f"  <{tag['id']}>" if "id" in tag else ""
    return f"{tag['posts']:>7}  {tag['tag']}{identifier}" + (f"  ({'; '.join(remarks)})" if remarks else "")


def _quote(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
