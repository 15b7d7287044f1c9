"""Annif's corpora and vocabularies that have no header. Its CSV and JSON Lines are read as tables."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from tagwright.io.readers import json_values
from tagwright.io.readers.cells import unbracketed
from tagwright.io.readers.delimited import cells_of
from tagwright.io.readers.file import File, open_file
from tagwright.io.readers.folders import each_file, files_in, files_under
from tagwright.io.readers.options import ReadOptions
from tagwright.io.readers.source import BadRow, Records, shown

_URI = r"(?:<[^<>\s]++>|(?:https?://|urn:)\S++)"
_CORPUS = re.compile(rf"(?:[^\t\r\n]*+\t\s*?[\r\n]++)*+[^\t\r\n]*+\t[ \t]*+(?:{_URI}[ \t]*+)++(?:[\r\n]|\Z)")
"""The first line that has anything after its tab has URIs there, as no header does."""
_VOCABULARY = re.compile(rf'"?{_URI}"? *\t')
_SUBJECT = re.compile(r"<([^<>\s]+)>(?:\s|$)")
_SUBJECT_SUFFIXES = (".tsv", ".key")
_LONGEST_HEADER = 10_000


def claims_corpus(file: File) -> bool:
    is_tsv = file.plain_name.endswith(".tsv")
    line = file.first_line()
    whole_text = is_tsv and len(line.partition("\t")[0]) > _LONGEST_HEADER
    opening = file.opening().replace('"', "")
    if is_tsv and "\t" not in line:  # A title, which will be refused for what it is.
        opening = opening.removeprefix(line.replace('"', "")).lstrip("\r\n")
    return whole_text or bool(_CORPUS.match(opening))


def corpus(file: File) -> Records:
    return file.parse(file.filled_lines(), _document)


def _document(line: str) -> dict[str, Any]:
    text, *cells = cells_of(line, "\t")
    uris = " ".join(cells).split()
    if not cells or not all(map(re.compile(_URI).fullmatch, uris)):
        fault = "has more than URIs after its first tab" if cells else "has no tab"
        raise BadRow(f"{shown(line.strip())} {fault}; write the text, a tab, and the subjects as <uri> <uri>")
    return {"text": text, "tags": list(map(unbracketed, uris))}


def claims_vocabulary(file: File) -> bool:
    return bool(_VOCABULARY.match(file.opening())) and not claims_corpus(file)


def vocabulary(file: File) -> Records:
    return file.parse(file.filled_lines(), partial(_subject, language=file.options.language))


def _subject(line: str, language: str | None) -> dict[str, Any]:
    uri, *cells = cells_of(line, "\t")
    if not cells or not uri or any(cells[2:]):
        raise BadRow(f"cannot read {shown(line.strip())}; write <uri>, a tab and a label, then any notation")
    label, notation = [*cells, ""][:2]
    labels = {language: label} if language else {}
    tag = label or unbracketed(uri)
    return {"id": uri, "tag": tag, "labels": labels, "notation": notation, "deprecated": not label}


def claims_folder(file: File) -> bool:
    paths = files_in(file.path) if file.path.is_dir() else []
    paired = any(path.suffix == ".txt" and _subject_file(path) for path in paths)
    alike = {path.suffix for path in paths} in ({".txt"}, {".json"})
    return paired or (alike and list(files_under(file.path)) == paths)


def folder(file: File) -> Records:
    paths = [path for path in files_in(file.path) if path.suffix in (".txt", ".json")]
    for number, record in each_file(file, paths, partial(_member, options=file.options)):
        yield (
            number,
            {key: cell for key, cell in record.items() if key != "id" or "document_id" not in record},
        )


def _member(path: Path, options: ReadOptions) -> dict[str, Any]:
    with open_file(path, options) as file:
        if path.suffix == ".txt":
            return {"text": file.text().strip(), "tags": _subjects(path, options)}
        try:
            return json_values.with_metadata(json_values.record_in(file.text()), options.post_schema)
        except BadRow as problem:
            raise file.error(str(problem)) from None


def _subjects(text: Path, options: ReadOptions) -> list[str]:
    """A line is `<uri>`, a tab and a label, or else a label alone."""
    if not (path := _subject_file(text)):
        return []
    with open_file(path, options) as file:
        lines = [line.strip() for _, line in file.filled_lines()]
    return [found[1] if (found := _SUBJECT.match(line)) else line.partition("\t")[0] for line in lines]


def _subject_file(text: Path) -> Path | None:
    return next(filter(Path.is_file, map(text.with_suffix, _SUBJECT_SUFFIXES)), None)
