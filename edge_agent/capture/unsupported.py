"""Files that people send as signatures and that are not read, so that the error can name them."""

import re

from edge_agent.errors import CaptureError

_PICTURE = "save the signature as a PNG or a JPEG"
_PEN = "export the signature as InkML, CSV or a picture"
_UNPACK = "unpack it, and give the files inside"
_KNOWN = (
    (rb"%!PS|\xc5\xd0\xd3\xc6", "PostScript", _PICTURE),
    (rb"FS[\x80-\xff].{0,3}\x01", "a Wacom FSS signature", _PEN),
    (rb"RIFF.{4}UINK", "Wacom's Universal Ink Model", _PEN),
    (rb"S(DI|CD|PD)\0[ 0]\d\d\0", "an ISO/IEC 19794-7 record", _PEN),
    (
        rb"PK\x03\x04.{26}(\[Content_|_rels/|docProps/|word/|xl/|ppt/|mimetype)",
        "an office file",
        _PEN,
    ),
    (rb"\xd0\xcf\x11\xe0\xa1\xb1|\{\\rtf", "an office file", _PEN),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb"\x1f\x8b\x08", "a gzip archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a|\xfd7zXZ|BZh\d1AY|\x28\xb5\x2f\xfd|.{257}ustar", "an archive", _UNPACK),
    (rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51", "JPEG 2000", _PICTURE),
    (rb"\0\0\0\x0cJXL ", "JPEG XL", _PICTURE),
    (rb"8BPS\0", "a Photoshop file", _PICTURE),
    (rb"\xd7\xcd\xc6\x9a|\x01\0\0\0.{36} EMF", "a Windows metafile", _PICTURE),
    (rb".{4}ftyp(isom|mp4|qt|M4V|3gp)", "a video", _PICTURE),
    (rb"\xff\xfe\0\0.\0\0\0|\0\0\xfe\xff\0\0\0", "UTF-32 text", "save it as UTF-8"),
)
_ANY = re.compile(b"|".join(b"(?P<n%d>%s)" % (n, row[0]) for n, row in enumerate(_KNOWN)), re.S)


def refuse_by_name(data: bytes) -> None:
    if match := _ANY.match(data):
        _, name, advice = _KNOWN[int(str(match.lastgroup)[1:])]
    elif _is_isf(data):
        name, advice = "Microsoft's Ink Serialized Format (ISF)", _PEN
    else:
        return
    raise CaptureError(f"it is {name}, which is not supported; {advice}")


def _is_isf(data: bytes) -> bool:
    """A zero, then the size of the rest at seven bits to a byte."""
    if not (head := re.match(rb"\0([\x80-\xff]{1,3}[\x01-\x7f])", data)):
        return False
    size = sum((byte & 0x7F) << 7 * at for at, byte in enumerate(head[1]))
    return size == len(data) - head.end()
