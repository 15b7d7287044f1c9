"""Finds the rows of a workbook that are hidden or struck through. The xlsx reader sees only values."""

import io
import re
import zipfile

_HIDDEN_ROW = re.compile(rb"""<(?:\w+:)?row\b(?=[^<>]*\shidden="(?:1|true)")[^<>]*\sr="(\d{1,10})\"""")
_STYLED_CELL = re.compile(rb"""<(?:\w+:)?c\b(?=[^<>]*\sr="[A-Z]+(\d{1,10})")[^<>]*\ss="(\d{1,10})\"""")
_STRIKE = re.compile(rb"""<(?:\w+:)?strike\b(?![^<>]*val="(?:0|false)")""")
_FONT_ID = re.compile(rb'fontId="(\d{1,10})"')


def marked_rows(workbook: bytes) -> dict[int, str]:
    """Return "hidden" or "struck through" by row number, counted from 1, for such rows of any sheet."""
    marks: dict[int, str] = {}
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        names = archive.namelist()
        struck = _struck_styles(archive.read("xl/styles.xml")) if "xl/styles.xml" in names else set()
        for sheet in (archive.read(name) for name in names if name.startswith("xl/worksheets/")):
            cells = _STYLED_CELL.findall(sheet)
            marks |= {int(row): "struck through" for row, style in cells if int(style) in struck}
            marks |= {int(row): "hidden" for row in _HIDDEN_ROW.findall(sheet)}
    return marks


def _struck_styles(styles: bytes) -> set[int]:
    """Return the numbers of the cell styles whose font is struck through."""
    fonts = {at for at, font in enumerate(_children(styles, b"fonts", b"font")) if _STRIKE.search(font)}
    font_ids = map(_FONT_ID.search, _children(styles, b"cellXfs", b"xf"))
    return {at for at, font in enumerate(font_ids) if font and int(font[1]) in fonts}


def _children(xml: bytes, parent: bytes, child: bytes) -> list[bytes]:
    """Return the source of each `child` element within the first `parent` element."""
    parts = re.split(rb"</?(?:\w+:)?%b\b" % parent, xml, maxsplit=2)
    return re.split(rb"<(?:\w+:)?%b\b" % child, parts[1])[1:] if len(parts) > 1 else []
