"""Chunked transfer. The receiver asks for what it lacks, since a broker may drop anything."""

import hashlib
import struct
from collections.abc import Iterator
from itertools import islice

from broker.protocol.messages import CHUNK_BYTES, HASH_BYTES, WINDOW, Blob, Want
from broker.support.errors import ProtocolError

MAX_PATIENCE = 30.0
_HEADER = struct.Struct(">32sI")  # the blob's digest, and the chunk's index


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _chunk(data: bytes, index: int) -> memoryview:
    return memoryview(data)[index * CHUNK_BYTES : (index + 1) * CHUNK_BYTES]


def _listed(blob: Blob, index: int) -> bytes:
    return blob.hashes[index * HASH_BYTES : (index + 1) * HASH_BYTES]


def _hash(chunk: memoryview) -> bytes:
    return hashlib.sha256(chunk).digest()[:HASH_BYTES]


class Upload:
    def __init__(self, data: bytes):
        self.data = data
        hashes = b"".join(_hash(_chunk(data, n)) for n in range(-(-len(data) // CHUNK_BYTES)))
        self.blob = Blob(digest_of(data), len(data), hashes)

    def answer(self, want: Want) -> Iterator[bytes]:
        """The chunk messages for `want`, if it is about this blob."""
        if want.digest == self.blob.digest:
            for index in want.chunks:
                if chunk := _chunk(self.data, index):
                    yield _HEADER.pack(bytes.fromhex(want.digest), index) + chunk


class Download:
    """Takes chunks in any order, and any number of times. The caller supplies the clock.

    The chunks that it shares with `like`, a blob and its bytes, are not asked for.
    """

    def __init__(self, blob: Blob, patience: float, like: tuple[Blob, bytes] | None = None):
        self.blob = blob
        self._chunks = {
            index: _chunk(like[1], index)
            for index in range(blob.chunks)
            if like and _listed(like[0], index) == _listed(blob, index)
        }
        self._asked: set[int] = set()
        self._base_patience = self._patience = patience
        self._ask_again_at = 0.0

    def want(self, now: float) -> Want | None:
        """What to ask for now, if anything. Each silence doubles the wait."""
        if self._asked:
            if now < self._ask_again_at:
                return None
            self._patience = min(2 * self._patience, MAX_PATIENCE)
        missing = (index for index in range(self.blob.chunks) if index not in self._chunks)
        self._asked = set(islice(missing, WINDOW))
        self._ask_again_at = now + self._patience
        return Want(self.blob.digest, sorted(self._asked)) if self._asked else None

    def hurry(self) -> None:
        """The other end was heard from: do not wait out a long silence."""
        self._ask_again_at -= self._patience - self._base_patience
        self._patience = self._base_patience

    def take(self, message: bytes) -> bool:
        """Keep a chunk if it is new, belongs here, and has the right hash."""
        if not _HEADER.size < len(message) <= _HEADER.size + CHUNK_BYTES:
            return False
        (digest, index), chunk = _HEADER.unpack_from(message), memoryview(message)[_HEADER.size :]
        expected = _listed(self.blob, index)
        if digest.hex() != self.blob.digest or index in self._chunks or _hash(chunk) != expected:
            return False
        self._chunks[index] = chunk
        self._asked.discard(index)
        self._patience = self._base_patience
        return True

    @property
    def complete(self) -> bool:
        return len(self._chunks) == self.blob.chunks

    def result(self) -> bytes:
        data = b"".join(self._chunks[index] for index in range(self.blob.chunks))
        if len(data) != self.blob.size or digest_of(data) != self.blob.digest:
            raise ProtocolError("the chunks do not add up to the blob's digest")
        return data
