"""What all reports share: the templates, and writing a page without replacing one that a person edited."""

import re
from pathlib import Path

import jinja2

from tagwright.io.outputs import OutputKind, open_output

_OPENING = b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
_ENDING = b"</body>\n</html>"
_COMMENT_OR_TICKED_BOX = re.compile(rb"<!--|<input [^>\"]*(\"[^\"]*\"[^>\"]*)*\bchecked")


def load_template(name: str, package: str = __package__) -> jinja2.Template:
    """Load a template from a package's `templates` folder. It may use `parts.html` and `report.css`."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda share: "–" if share is None else f"{share:.1%}"
    environment.filters["number"] = "{:,}".format
    return environment.get_template(name)


def write_page(path: Path, page: str, kind: OutputKind, overwrite: bool) -> None:
    with open_output(path, kind, overwrite=overwrite) as file:
        file.write(page.encode("utf-8", "replace"))  # A lone surrogate cannot be encoded.


def page_kind(subject: str) -> OutputKind:
    """Return the kind of output that is an unedited page with the heading "tagwright `subject`"."""
    heading = f'<main>\n<header>\n<span class="kicker">tagwright {subject}</span>\n'.encode()

    def is_unedited(path: Path) -> bool:
        with path.open("rb") as file:
            if file.read(len(_OPENING)) != _OPENING:  # A browser or an HTML editor rewrites it on saving.
                return False
            page = file.read().rstrip()
        return heading in page and page.endswith(_ENDING) and not _COMMENT_OR_TICKED_BOX.search(page)

    return OutputKind(f"an unedited {subject} report", "report.html", is_unedited, checksummed=True)
