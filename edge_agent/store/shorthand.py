"""The short records that each payment leaves, without the words that they all share."""

import zlib
from contextlib import suppress

_MARK = b"z"  # neither a JSON object nor a MessagePack map starts with it
_WINDOW = -10
# Part of the store's version. Words that it lacks are kept too, only less briefly.
_USUAL = (
    b"it differs a little from the references in shape, rhythm, pressure, duration"
    b"\x83\xa7verdict\x87\xa8customer\xa8decision\xa6accept\xa5score\xcb?"
    b"\xa7reasons\x91\xb9it matches the references\xa5model"
    b"\xa2id\xc0\xa5place\xc0\xa5asked\xa0\xabtransaction\xc0"
    b'","actor":"checkout/default","detail":"{"time":1,"event":"verify","subject":"'
    b'","actor":"local","detail":": reject; : review; : accept; pen-'
)


def shortened(data: bytes) -> bytes:
    packer = zlib.compressobj(wbits=_WINDOW, memLevel=2, zdict=_USUAL)
    return _MARK + packer.compress(data) + packer.flush()


def in_full(data: bytes) -> bytes:
    """What was never shortened, or is damaged, comes back as it is."""
    if data.startswith(_MARK):
        with suppress(zlib.error):
            return zlib.decompressobj(_WINDOW, _USUAL).decompress(data[1:])
    return data
