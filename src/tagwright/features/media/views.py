"""The views of media that a model has. It has only those for which its training posts had files."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

from tagwright.arrays import Stored
from tagwright.core.extras import has_extra, install_hint, require_extra
from tagwright.core.media import SkippedFiles, media_exists
from tagwright.core.posts import Posts
from tagwright.core.runtime import Runtime
from tagwright.core.strings import Strings
from tagwright.errors import DataError
from tagwright.features.encoders.referred import Referred
from tagwright.features.media.choice import DEFAULT_ENCODER, FIELDS, SEEN
from tagwright.features.media.gathering import gather
from tagwright.features.media.records import Records

if TYPE_CHECKING:
    from tagwright.features.media.vision import Vision

logger = logging.getLogger(__name__)

Computed = dict[str, Records]
"""A view for which no post has a file is left out."""


@dataclass(frozen=True, eq=False)
class VisionEncoder(Referred["Vision"]):
    @classmethod
    def named(cls, name: str, runtime: Runtime) -> "VisionEncoder":
        with runtime.progress("Opening the vision encoder", None):
            from tagwright.features.encoders.hub import locate
            from tagwright.features.media.vision import Vision

            reference = locate(name, DEFAULT_ENCODER)
            vision = Vision(*reference, runtime.device)
        return cls(Strings.build(reference), vision.signature()).opened_as(vision, runtime.device)

    def _open(self, device: str, offline: bool) -> "Vision":
        from tagwright.features.media.vision import Vision

        name, revision = self.reference
        return Vision(name, revision, device, offline)


@dataclass(frozen=True)
class MediaViews:
    names: Annotated[Strings, Stored("names")]
    encoder: Annotated[VisionEncoder | None, Stored("encoder")] = None

    @classmethod
    def fit(
        cls, posts: Posts, wanted: Collection[str], encoder: str, runtime: Runtime
    ) -> tuple["MediaViews | None", Computed]:
        names = [name for name in FIELDS if name in wanted]
        if not (usable := _usable(posts, _fields(names))):
            return None, {}
        views = cls(Strings.build(name for name in names if usable & {*FIELDS[name]}))
        if {*SEEN} & {*views.names}:
            views = replace(views, encoder=VisionEncoder.named(encoder or DEFAULT_ENCODER, runtime))
        found = {name: view for name, view in views.compute(posts, runtime).items() if view.present.any()}
        if not found:
            _go_without(posts, f"nothing could be read from the files in {' or '.join(sorted(usable))}")
            return None, {}
        sees = any(name in found for name in SEEN)
        kept = (name for name in names if name in found or (sees and name in SEEN))
        return cls(Strings.build(kept), views.encoder if sees else None), found

    def fields(self) -> list[str]:
        return _fields(list(self.names))

    def warm(self, runtime: Runtime) -> None:
        """Takes now the seconds that the first file would wait for."""
        require_extra("media", "a model of pictures, video or sound")
        import_module(f"{__package__}.senses")
        if self.encoder:
            self.encoder.opened(runtime.device)

    def compute(self, posts: Posts, runtime: Runtime) -> Computed:
        given = [name for name in self.names if any(any(posts.media(field)) for field in FIELDS[name])]
        if not given:
            return {}
        require_extra("media", "reading pictures, video or sound")
        from tagwright.features.media import senses

        faults, found = SkippedFiles(), {}
        for name in given:
            vision = self.encoder.opened(runtime.device) if self.encoder and name in SEEN else None
            sense = senses.with_encoder(name, vision) if vision else senses.WITHOUT_ENCODER[name]
            found[name] = gather(sense, posts, FIELDS[name], faults, runtime)
        faults.log_summary("Going on without")
        return found


def _fields(names: list[str]) -> list[str]:
    return list(dict.fromkeys(field for name in names for field in FIELDS[name]))


def _usable(posts: Posts, fields: list[str]) -> set[str]:
    """Many an export of texts has a column of pictures' addresses, which must not cost a download."""
    given = {field: first for field in fields if (first := next(filter(None, posts.media(field)), None))}
    usable = {field for field in given if any(map(media_exists, posts.media(field)))}
    for field in given.keys() - usable:
        problem = f"no {field} is a file here, such as {given[field]!s}; give paths relative to the data file"
        _go_without(posts, problem, others=bool(usable))
    if usable and not has_extra("media"):
        _go_without(posts, f"pictures, video and sound need the media extra; {install_hint('media')}")
        return set()
    return usable


def _go_without(posts: Posts, problem: str, others: bool = False) -> None:
    if not (others or posts.has_text() or any(posts.strings("item"))):
        raise DataError(problem)
    logger.warning(f"Media are left out: {problem}.")
