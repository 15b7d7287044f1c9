"""Reads XMP, and adds keywords to the XMP sidecars of media files. An original is never written to."""

import errno
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lxml import etree

from tagwright.core.files import atomic_write
from tagwright.core.media import RAW_SUFFIXES, UnreadableError, open_media
from tagwright.core.vocabulary import tag_key

MAX_XMP_BYTES = 20_000_000

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_HIERARCHY_SEPARATORS = {"lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
"""The properties that hold keywords as paths. A photo manager that finds one may ignore `dc:subject`."""
_DESCRIPTIONS = "//rdf:RDF/rdf:Description"
_EMPTY_PACKET = (
    f'<x:xmpmeta xmlns:x="adobe:ns:meta/">\n<rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>\n</x:xmpmeta>'
)
_NOT_ALLOWED_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def add_keywords(original: Path, existing: Sequence[str], suggested: Iterable[str]) -> bool:
    """Add keywords to each sidecar of a media file, or to a new sidecar if it has none.

    Args:
        original: The media file.
        existing: The keywords that it has already. A sidecar without keywords gets these too, since a photo
            manager may believe it in place of the original. One that has some may lack these on purpose.
        suggested: The keywords to add.

    Returns:
        Whether any sidecar has changed.

    Raises:
        UnreadableError: If a sidecar is damaged or cannot be written.
    """
    if not (new := [keyword for keyword in suggested if not _NOT_ALLOWED_IN_XML.search(keyword)]):
        return False
    with_existing = [keyword for keyword in existing if not _NOT_ALLOWED_IN_XML.search(keyword)] + new
    sidecars = _read_writable_sidecars(original)
    changed = [path for path, xmp in sidecars.items() if xmp.add(new if xmp.keywords() else with_existing)]
    for path in changed:
        try:
            if path.exists() and not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, "it is read-only")
            with atomic_write(path) as file:
                file.write(sidecars[path].to_bytes())
        except OSError as error:
            raise UnreadableError(
                f"has a sidecar, {path.name}, that cannot be written ({error.strerror})"
            ) from None
    return bool(changed)


def find_sidecars(original: Path) -> list[Path]:
    """Return a file's sidecars: `a.jpg.xmp` as darktable and digiKam name it, and `a.xmp` as Adobe does."""
    found = []
    for stem in (original.name, original.stem):
        spellings = (original.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
        found += list(filter(os.path.lexists, spellings))[:1]
    return found


def read_sidecar(path: Path) -> "Xmp":
    with open_media(str(path)) as file:
        return Xmp.parse(file.read(MAX_XMP_BYTES + 1))


def _read_writable_sidecars(original: Path) -> dict[Path, "Xmp"]:
    """Return the sidecars to write to, or an empty new one. Beside a RAW file, `a.xmp` is not a JPEG's."""
    is_raw, paths = original.suffix.lower() in RAW_SUFFIXES, find_sidecars(original)
    raw_files = (original.with_suffix(form) for suffix in RAW_SUFFIXES for form in (suffix, suffix.upper()))
    if not is_raw and any(map(os.path.lexists, raw_files)):
        paths = [path for path in paths if path.stem == original.name]
    new_path = original.with_name(f"{original.stem if is_raw else original.name}.xmp")
    return {path: read_sidecar(path) for path in paths} or {new_path: Xmp.parse(b"")}


@dataclass(frozen=True)
class Xmp:
    """An XMP packet as an lxml tree, which keeps whatever else the packet holds."""

    tree: Any

    @classmethod
    def parse(cls, packet: bytes) -> Self:
        """Parse a packet, which may be empty. Entities are never expanded, and a DTD is refused."""
        if len(packet) > MAX_XMP_BYTES:
            raise UnreadableError(f"has more than {MAX_XMP_BYTES // 10**6} MB of XMP")
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            xmp = cls(etree.fromstring(packet.lstrip() or _EMPTY_PACKET.encode(), parser).getroottree())
        except etree.XMLSyntaxError as error:
            raise UnreadableError(f"has XMP that is not well formed (line {error.lineno})") from None
        if xmp.tree.docinfo.doctype or not xmp._xpath("//rdf:RDF"):
            raise UnreadableError("has XML that is not XMP")
        return xmp

    def keywords(self) -> list[str]:
        """Return the flat keywords or, if there are none, the last part of each hierarchical one."""
        return self._get_values("dc:subject") or [
            path.rpartition(separator)[2]
            for name, separator in _HIERARCHY_SEPARATORS.items()
            for path in self._get_values(name)
        ]

    def get_first(self, *names: str) -> str:
        """Return the first value of the first of these properties that has one, or ""."""
        return next((value for name in names for value in self._get_values(name)), "")

    def add(self, keywords: Iterable[str]) -> bool:
        """Add the keywords that it lacks, and return whether there were any."""
        existing = self.keywords()
        given, existing_keys = {tag_key(each): each for each in keywords}, set(map(tag_key, existing))
        if new := [keyword for key, keyword in given.items() if key not in existing_keys]:
            self._append("dc:subject", new if self._get_values("dc:subject") else existing + new)
            for name, separator in _HIERARCHY_SEPARATORS.items():
                if self._get_values(name):
                    self._append(name, [keyword for keyword in new if separator not in keyword])
        return bool(new)

    def to_bytes(self) -> bytes:
        has_declaration = self.tree.docinfo.standalone is not None
        packet: bytes = etree.tostring(self.tree, encoding="UTF-8", xml_declaration=has_declaration)
        return packet + b"\n"

    def _get_values(self, name: str) -> list[str]:
        """Return a property's values, whether it is written as a list, a plain element or an attribute."""
        element = f"{_DESCRIPTIONS}/{name}"
        found = self._xpath(f"{element}/*/rdf:li/text() | {element}[not(*)]/text() | {_DESCRIPTIONS}/@{name}")
        return list(filter(None, map(str.strip, found)))

    def _append(self, name: str, values: list[str]) -> None:
        bag = next(iter(self._xpath(f"{_DESCRIPTIONS}/{name}/*")), None)
        if bag is None:
            values = self._get_values(name) + values
            bag = self._replace_with_bag(name)
        for value in values:
            etree.SubElement(bag, _expand("rdf:li")).text = value
        etree.indent(bag, " ", level=sum(1 for _ in bag.iterancestors()))

    def _replace_with_bag(self, name: str) -> Any:
        """Put an empty list in place of a property that is not a list yet, since XMP allows it only once."""
        for description in self._xpath(_DESCRIPTIONS):
            description.attrib.pop(_expand(name), None)
            for element in description.findall(_expand(name)):
                description.remove(element)
        if not self._xpath(_DESCRIPTIONS):
            root = self._xpath("//rdf:RDF")[0]
            etree.SubElement(root, _expand("rdf:Description"), {_expand("rdf:about"): ""})
        prefix, description = name.partition(":")[0], self._xpath(_DESCRIPTIONS)[0]
        element = etree.SubElement(description, _expand(name), nsmap={prefix: _NAMESPACES[prefix]})
        return etree.SubElement(element, _expand("rdf:Bag"))

    def _xpath(self, path: str) -> list[Any]:
        return list(self.tree.xpath(path, namespaces=_NAMESPACES))


def _expand(name: str) -> str:
    """Turn `prefix:name` into the `{namespace}name` that lxml wants."""
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"
