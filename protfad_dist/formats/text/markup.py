"""Streaming the records of large XML files, with entities and external references left inert."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text import files


def xml_records(path: Path, tag: str, roots: tuple[str, ...], expected: str) -> Iterator[Any]:
    """Each `tag` element, in any namespace. It is emptied when the next is asked for."""
    from lxml import etree

    parser = etree.XMLPullParser(tag=f"{{*}}{tag}", resolve_entities=False, load_dtd=False, no_network=True)
    pending, root = 0, None
    with files.open_bytes(path) as stream:
        try:
            while data := stream.read(1 << 18):
                parser.feed(data)
                pending += len(data)
                for _, element in parser.read_events():
                    pending = 0
                    root = element.getroottree().getroot()
                    if etree.QName(root).localname not in roots:
                        raise InputError(f"{path}: XML, but not {expected}")
                    yield element
                    element.clear()
                    for node in (element, *element.iterancestors()):
                        while node is not root and node.getprevious() is not None:
                            del node.getparent()[0]
                if pending > 4 * files.MAX_RECORD_BYTES:
                    raise InputError(f"{path}: {pending >> 20} MB of XML without a whole <{tag}>; expected {expected}")
            if etree.QName(parser.close()).localname not in roots:
                raise InputError(f"{path}: XML, but not {expected}")
        except etree.XMLSyntaxError as error:
            raise files.bad_line(path, error.lineno or 1, f"the XML is broken or cut short ({error.msg})") from error
