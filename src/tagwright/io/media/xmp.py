"""An XMP packet: what it says of a post, and adding keywords to it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

from lxml import etree

from tagwright.core.media import UnreadableError
from tagwright.core.vocabulary import tag_key
from tagwright.io.media import limits

_SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
}
_TREES = {"lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
"""Keywords as paths. A manager that finds these may not look at `dc:subject`."""
_DESCRIPTIONS = "//rdf:RDF/rdf:Description"
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/">\n<rdf:RDF xmlns:rdf="{_SPACES["rdf"]}"/>\n</x:xmpmeta>'


@dataclass(frozen=True)
class Xmp:
    tree: Any

    @classmethod
    def parse(cls, packet: bytes) -> Self:
        if len(packet) > limits.XMP_BYTES:
            raise UnreadableError(f"has more than {limits.XMP_BYTES // 10**6} MB of XMP")
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            xmp = cls(etree.fromstring(packet.lstrip() or _EMPTY.encode(), parser).getroottree())
        except etree.XMLSyntaxError as error:
            raise UnreadableError(f"has XMP that is not well formed (line {error.lineno})") from None
        if xmp.tree.docinfo.doctype or not xmp._find("//rdf:RDF"):
            raise UnreadableError("has XML that is not XMP")
        return xmp

    def keywords(self) -> list[str]:
        """Where it has only paths, their last parts."""
        return self._values("dc:subject") or [
            path.rpartition(separator)[2] for name, separator in _TREES.items() for path in self._values(name)
        ]

    def first(self, *names: str) -> str:
        return next((value for name in names for value in self._values(name)), "")

    def add_keywords(self, keywords: Iterable[str]) -> int:
        """Returns how many were new. All else stays as it is."""
        had = self.keywords()
        given, keys = {tag_key(each): each for each in keywords}, set(map(tag_key, had))
        new = [each for key, each in given.items() if key not in keys]
        if new:
            self._append("dc:subject", new if self._values("dc:subject") else had + new)
            for name, separator in _TREES.items():
                if self._values(name):
                    self._append(name, [each for each in new if separator not in each])
        return len(new)

    def as_bytes(self) -> bytes:
        declared = self.tree.docinfo.standalone is not None
        packet: bytes = etree.tostring(self.tree, encoding="UTF-8", xml_declaration=declared)
        return packet + b"\n"

    def _values(self, name: str) -> list[str]:
        """A property may be a list, a plain element, or an attribute."""
        own = f"{_DESCRIPTIONS}/{name}"
        found = self._find(f"{own}/*/rdf:li/text() | {own}[not(*)]/text() | {_DESCRIPTIONS}/@{name}")
        return list(filter(None, map(str.strip, found)))

    def _append(self, name: str, values: list[str]) -> None:
        bag = next(iter(self._find(f"{_DESCRIPTIONS}/{name}/*")), None)
        if bag is None:
            values, bag = [*self._taken_out(name), *values], self._new_bag(name)
        for value in values:
            etree.SubElement(bag, _full("rdf:li")).text = value
        etree.indent(bag, " ", level=sum(1 for _ in bag.iterancestors()))

    def _taken_out(self, name: str) -> Iterator[str]:
        """A property that is no list yet. XMP allows each only once."""
        yield from self._values(name)
        for description in self._find(_DESCRIPTIONS):
            description.attrib.pop(_full(name), None)
            for element in description.findall(_full(name)):
                description.remove(element)

    def _new_bag(self, name: str) -> Any:
        if not self._find(_DESCRIPTIONS):
            etree.SubElement(self._find("//rdf:RDF")[0], _full("rdf:Description"), {_full("rdf:about"): ""})
        prefix = name.partition(":")[0]
        element = etree.SubElement(self._find(_DESCRIPTIONS)[0], _full(name), nsmap={prefix: _SPACES[prefix]})
        return etree.SubElement(element, _full("rdf:Bag"))

    def _find(self, path: str) -> list[Any]:
        return list(self.tree.xpath(path, namespaces=_SPACES))


def _full(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{_SPACES[prefix]}}}{local}"
