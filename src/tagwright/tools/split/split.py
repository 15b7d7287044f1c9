"""A split: making it, writing it to a folder, and comparing it with a manifest."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from tagwright.core.media import MediaFile
from tagwright.core.posts import EXCLUDED, MEDIA_FIELDS, Posts
from tagwright.errors import DataError, SettingsError
from tagwright.io.outputs import Kind, check_output, open_output
from tagwright.io.post_files import SUFFIXES, filter_lines, format_for, xc_json_lines
from tagwright.io.readers import ReadOptions
from tagwright.io.readers.xc_filters import filter_name
from tagwright.tools.counts import counts_of
from tagwright.tools.split.manifest import FILE_NAME, Input, Manifest, Output, checksum
from tagwright.tools.split.parts import NAMES, make_parts
from tagwright.tools.split.plan import Plan

logger = logging.getLogger(__name__)

_FILTER_NAMES = tuple(map(filter_name, NAMES.values()))
_RESULT_NAMES = (
    *(name + suffix for name in NAMES.values() for suffix in SUFFIXES),
    *_FILTER_NAMES,
    FILE_NAME,
)
_SPLIT_FILE = Kind("a file of a split", "train.jsonl")
"""An earlier split is data that models and figures rest on, so it is not replaced unasked."""


@dataclass(frozen=True)
class Split:
    manifest: Manifest
    files: dict[str, bytes]
    """What each holds, by name."""

    @classmethod
    def make(
        cls, paths: Sequence[Path], reading: ReadOptions, plan: Plan, media_folder: str | None = None
    ) -> Self:
        """`media_folder` is as in the manifest."""
        for path in paths:
            if str(path) == "-" or (path.exists() and not (path.is_file() or path.is_dir())):
                raise DataError(f"{path} can be read only once, but needs a checksum too; save it to a file")
        parts, posts = make_parts(paths, reading, plan)
        if media_folder and any(part.has_media() for part in parts.values()):
            parts = {name: _relocated(part, _home(paths), media_folder) for name, part in parts.items()}
        else:
            media_folder = None
        version: Literal[1, 2] = 2 if plan.group_repeats else 1
        if version == 1:
            if parts["test"].has(EXCLUDED):
                logger.warning("A split of version 1 has no filter files; split again to get them.")
            # The checksums of such a manifest are of files without names or filters.
            parts = {name: replace(part, feature_names=()).without(EXCLUDED) for name, part in parts.items()}
        files, outputs = {}, {}
        for name, contents, counts in _files(parts):
            files[name] = contents
            outputs[name] = Output(sha256=hashlib.sha256(contents).hexdigest(), counts=counts)
        inputs = list(map(Input.of, paths))
        return cls(
            Manifest(
                version=version,
                inputs=inputs,
                reading=reading,
                plan=plan,
                posts=posts,
                outputs=outputs,
                media_folder=media_folder,
            ),
            files,
        )

    def write(self, folder: Path, overwrite: bool = False) -> None:
        """No file takes its place until all are written, and the manifest is the last to do so."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stale = [path for path in _earlier_results(folder) if path.name not in self.files]
            with ExitStack() as drafts:
                for name, contents in {FILE_NAME: self.manifest.as_bytes(), **self.files}.items():
                    draft = drafts.enter_context(open_output(folder / name, _SPLIT_FILE, overwrite=overwrite))
                    draft.write(contents)
                    draft.flush()
            for path in stale:
                path.unlink()
        except OSError as error:
            raise DataError(f"cannot write to {folder}: {error.strerror or error}; choose another") from None

    def differences(self, expected: Manifest, folder: Path) -> list[str]:
        """How this split, and any of its files that are in the folder, differ from what is expected.

        Inputs may differ, as by being unzipped, so long as the split is the same.
        """
        made = self.manifest.outputs
        found = [
            f"{name}, made from this data, is not the manifest's"
            for name in {**expected.outputs, **made}
            if made.get(name) != expected.outputs.get(name)
        ]
        if found:
            found += _input_differences(self.manifest.inputs, expected.inputs)
        for name in made:
            path = folder / name
            if (
                name in expected.outputs
                and path.is_file()
                and checksum(path) != expected.outputs[name].sha256
            ):
                found.append(f"{path} has changed since the manifest was written")
        return found


def check_folder(folder: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    """Refuse before the work is done."""
    if folder.exists() and not folder.is_dir():
        raise SettingsError(f"-o {folder} is a file; name a folder for the split")
    # Such a file may belong to an input, and would be taken for the filter of the split's own files.
    for path in (folder / (name + packed) for name in _FILTER_NAMES for packed in ("", ".gz")):
        if path.exists() and path not in _earlier_results(folder):
            raise SettingsError(
                f"-o {folder} holds {path.name}, which is for other rows; choose another folder"
            )
    for result in (path for name in _RESULT_NAMES if (path := folder / name).exists()):
        if any(path.exists() and result.samefile(path) for path in inputs):
            raise SettingsError(f"-o {folder} holds the input {result.name}; choose another folder")
        if result.is_dir():
            raise SettingsError(f"cannot write {result}: it is a folder; move it, or choose another -o")
        check_output(result, _SPLIT_FILE, overwrite=overwrite)


def way_to_media(folder: Path, inputs: Sequence[Path]) -> str:
    return Path(os.path.relpath(_home(inputs), folder.resolve())).as_posix()


def _home(inputs: Sequence[Path]) -> Path:
    return (inputs[0] if inputs[0].is_dir() else inputs[0].parent).resolve()


def _relocated(posts: Posts, home: Path, way: str) -> Posts:
    """With paths that are right for a file in the split's folder."""
    top = home.parts[:2]

    def moved(medium: MediaFile) -> MediaFile:
        # A path such as /img/a.png has no folder in common with the data, and is right from anywhere.
        if isinstance(medium, bytes) or Path(medium).parts[: len(top)] != top:
            return medium
        return Path(way, os.path.relpath(medium, home)).as_posix()

    media = {field: list(map(moved, posts.media(field))) for field in MEDIA_FIELDS if posts.has(field)}
    return replace(posts, columns={**posts.columns, **media})


def _files(parts: dict[str, Posts]) -> Iterator[tuple[str, bytes, dict[str, int]]]:
    """Yield the name, contents and counts of each part's file, and of its filter file if it needs one."""
    suffix, lines_of = format_for(list(parts.values()))
    pairs = {name: sum(map(len, part.tag_lists(EXCLUDED))) for name, part in parts.items()}
    if any(pairs.values()):
        if suffix == ".arff":
            raise DataError("a filter file needs numbered tags, but some have names; split those files apart")
        lines_of = xc_json_lines if suffix == ".jsonl" else lines_of
    for name, part in parts.items():
        yield name + suffix, _contents(part, lines_of), counts_of(part)
        if pairs[name]:
            yield filter_name(name), _contents(part, filter_lines), {"pairs": pairs[name]}


def _contents(posts: Posts, lines_of: Callable[[Posts], Iterator[str]]) -> bytes:
    # Half of a surrogate pair has no UTF-8, and comes out as the escape that JSON has for it.
    return b"".join(f"{line}\n".encode("utf-8", "backslashreplace") for line in lines_of(posts))


def _earlier_results(folder: Path) -> list[Path]:
    """The files that are still as an earlier split wrote them, and so are nobody else's work."""
    try:
        outputs = Manifest.read(folder / FILE_NAME).outputs
    except DataError:
        return []
    paths = (folder / name for name in _RESULT_NAMES if name in outputs)
    return [path for path in paths if path.is_file() and checksum(path) == outputs[path.name].sha256]


def _input_differences(given: list[Input], expected: list[Input]) -> list[str]:
    if len(given) != len(expected):
        return [f"the manifest's inputs are, in order: {', '.join(file.name for file in expected)}"]
    return [
        f"{ours.name} does not have the checksum of the manifest's input {number}, {theirs.name}"
        for number, (ours, theirs) in enumerate(zip(given, expected, strict=True), 1)
        if ours.sha256 != theirs.sha256
    ]
