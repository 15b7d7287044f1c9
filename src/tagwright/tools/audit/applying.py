"""A corrected copy of the data, from the findings that a reviewer kept."""

import gzip
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tagwright.errors import DataError, SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.readers import ReadOptions
from tagwright.tools.audit.copies import copier_for
from tagwright.tools.audit.corrections import changes_from
from tagwright.tools.audit.findings_file import read_kept_rows

logger = logging.getLogger(__name__)


class Applied(NamedTuple):
    removed: int
    added: int
    posts: int
    left_untagged: int


def apply_findings(
    data: Sequence[Path], findings: Path, output: Path, options: ReadOptions, overwrite: bool = False
) -> Applied:
    kind = Kind("a corrected copy", f"corrected{data[0].suffix}")
    check_output(output, kind, overwrite=overwrite, inputs=[*data, findings])
    if folder := next((path for path in data if path.resolve() in output.resolve().parents), None):
        raise SettingsError(f"-o {output} is inside the input {folder}; choose another place")
    kept = read_kept_rows(findings, options.encoding)
    if not kept:
        raise DataError(
            f"{findings} has no findings, so there is nothing to apply; keep the rows that are right"
        )
    copier = copier_for(data, options, output)
    changes = changes_from(kept, copier.posts)
    content = copier.corrected(changes)
    with open_output(output, kind, overwrite=overwrite) as file:
        file.write(gzip.compress(content, 6, mtime=0) if output.suffix.lower() == ".gz" else content)
    if sound := [row.place for row in kept if row.sound]:
        logger.warning(
            f"Tags removed although the audit took them to be right: {len(sound):,}, from {sound[0]}."
        )
    given = copier.posts.tag_lists()
    return Applied(
        sum(len(change.removed) for change in changes.values()),
        sum(len(change.added) for change in changes.values()),
        len(changes),
        sum(not change.made_to(given[row]) for row, change in changes.items()),
    )
