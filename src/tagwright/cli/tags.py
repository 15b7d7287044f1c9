"""`tagwright tags`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from tagwright.cli import options
from tagwright.cli.output import note, write_json, write_lines
from tagwright.errors import SettingsError

_ACTIONS = "list, rename OLD NEW, merge TAG... INTO, apply FILE, block TAG..., unblock TAG... or undo"


def tags(
    model: options.ModelPath,
    words: Annotated[
        list[str] | None, Argument(metavar="ACTION", help="One of those above, with its tags or its file.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """List a model's tags, or rename, merge or block some without retraining.

    \b
    list               Every tag, the commonest first. This is the default.
    rename OLD NEW     Give a tag another name.
    merge TAG... INTO  Merge tags into the LAST one named.
    apply FILE         Merge each group that `synonyms` wrote.
    block TAG...       Never suggest these tags.
    unblock TAG...     Suggest them again.
    undo               Take back the latest edit. Repeat it to go further back.
    """
    from tagwright.engine.edit import TagEditor

    if words and words != ["list"]:
        done, said = _edit(model, words)
        note(said)
        if as_json:
            write_json([{"action": words[0], **done}])
    elif as_json:
        write_json([list(TagEditor(model).list_tags())])
    else:
        write_lines(map(_line, TagEditor(model).list_tags()))


def _edit(model: Path, words: list[str]) -> tuple[dict[str, Any], str]:
    """What was done, as data and in words."""
    from tagwright.engine.edit import TagEditor

    match words:
        case ["rename", old, new]:
            (editor := TagEditor(model)).rename(old, new)
            return {"tags": [old], "into": new}, f"Renamed {editor.current_name(old)!r} to {new!r}."
        case ["merge", *names, into] if names:
            (editor := TagEditor(model)).merge(names, into)
            merged, target = map(editor.current_name, names), editor.current_name(into)
            return {"tags": names, "into": into}, f"Merged {_quoted(merged)} into {target!r}."
        case ["apply", file]:
            count = TagEditor(model).apply(Path(file))
            return {"merged": count}, f"Merged {count:,} tag{'s' * (count != 1)}."
        case ["block", *names] if names:
            TagEditor(model).block(names)
            return {"tags": names}, f"Blocked {_quoted(names)}."
        case ["unblock", *names] if names:
            (editor := TagEditor(model)).unblock(names)
            return {"tags": names}, f"Unblocked {_quoted(map(editor.current_name, names))}."
        case ["undo"]:
            edits = TagEditor(model).undo()
            action, names = edits[0].action, [edit.tag for edit in edits]
            return {"undone": action, "tags": names}, f"Undid the {action} of {_quoted(names)}."
    raise SettingsError(f"after MODEL, give {_ACTIONS}, and quote a tag that has spaces")


def _line(tag: dict[str, Any]) -> str:
    remarks: list[str] = [state for state in ("new", "blocked", "deprecated") if state in tag]
    if "formerly" in tag:
        remarks.append(f"formerly {_quoted(tag['formerly'])}")
    identifier = f"  <{tag['id']}>" if "id" in tag else ""
    return f"{tag['posts']:>7}  {tag['tag']}{identifier}" + (f"  ({'; '.join(remarks)})" if remarks else "")


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
