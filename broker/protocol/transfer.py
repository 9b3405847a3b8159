"""Chunked transfer. The receiver asks for what it lacks, since a broker may drop anything."""

import hashlib
import struct
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from broker.protocol.messages import CHUNK_BYTES, HASH_BYTES, WINDOW, Blob, Want
from broker.support.errors import ProtocolError

MAX_PATIENCE = 30.0
BROADCAST_BYTES = 12 * 2**20
"""The largest blob that goes to all tills at once, and the most that a till keeps unasked."""
_HEADER = struct.Struct(">32sI")  # the blob's digest, and the chunk's index


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _chunk(data: bytes, index: int, size: int) -> memoryview:
    return memoryview(data)[index * size : (index + 1) * size]


def _listed(blob: Blob, index: int) -> bytes:
    return blob.hashes[index * HASH_BYTES : (index + 1) * HASH_BYTES]


def _hash(chunk: memoryview) -> bytes:
    return hashlib.sha256(chunk).digest()[:HASH_BYTES]


class Upload:
    def __init__(self, data: bytes, chunk_bytes: int = CHUNK_BYTES):
        self.data = data
        chunks = (_chunk(data, n, chunk_bytes) for n in range(-(-len(data) // chunk_bytes)))
        self.blob = Blob(digest_of(data), len(data), b"".join(map(_hash, chunks)), chunk_bytes)

    def answer(self, want: Want) -> Iterator[bytes]:
        """The chunk messages for `want`, if it is about this blob."""
        return self.messages(want.chunks if want.digest == self.blob.digest else ())

    def messages(self, indices: Iterable[int]) -> Iterator[bytes]:
        for index in indices:
            if chunk := _chunk(self.data, index, self.blob.chunk_bytes):
                yield _HEADER.pack(bytes.fromhex(self.blob.digest), index) + chunk

    def shared_with(self, blob: Blob) -> dict[int, memoryview]:
        """The chunks that `blob` has too, in the same place."""
        return {
            index: _chunk(self.data, index, blob.chunk_bytes)
            for index in range(blob.chunks if blob.chunk_bytes == self.blob.chunk_bytes else 0)
            if _listed(self.blob, index) == _listed(blob, index)
        }


class Download:
    """Takes chunks in any order, and any number of times. The caller supplies the clock.

    The chunks that it shares with `like` are not asked for.
    """

    def __init__(self, blob: Blob, patience: float, like: Upload | None = None):
        self.blob = blob
        self._chunks = like.shared_with(blob) if like else {}
        self._asked: set[int] = set()
        self._base_patience = self._patience = patience
        self._ask_again_at, self._arrived = 0.0, False
        self._moved_at: float | None = None

    def want(self, now: float) -> Want | None:
        """What to ask for now, if anything. Each silence doubles the wait."""
        if self._arrived or self._moved_at is None:
            # On a slow link the rest is still on its way, and asking again would double it.
            gap = 0.0 if self._moved_at is None else now - self._moved_at
            self._patience = min(max(self._base_patience, 1.5 * gap), MAX_PATIENCE)
            self._ask_again_at, self._moved_at, self._arrived = now + self._patience, now, False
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
        if not _HEADER.size < len(message) <= _HEADER.size + self.blob.chunk_bytes:
            return False
        (digest, index), chunk = _HEADER.unpack_from(message), memoryview(message)[_HEADER.size :]
        expected = _listed(self.blob, index)
        if digest.hex() != self.blob.digest or index in self._chunks or _hash(chunk) != expected:
            return False
        self._chunks[index], self._arrived = chunk, True
        self._asked.discard(index)
        return True

    @property
    def complete(self) -> bool:
        return len(self._chunks) == self.blob.chunks

    def result(self) -> bytes:
        data = b"".join(self._chunks[index] for index in range(self.blob.chunks))
        if len(data) != self.blob.size or digest_of(data) != self.blob.digest:
            raise ProtocolError("the chunks do not add up to the blob's digest")
        return data


class Overheard:
    """Chunks that were sent to all tills. They come before the orders that vouch for them."""

    def __init__(self) -> None:
        self._messages: deque[bytes] = deque(maxlen=BROADCAST_BYTES // CHUNK_BYTES)

    def keep(self, message: bytes) -> None:
        self._messages.append(message)
        while sum(map(len, self._messages)) > BROADCAST_BYTES:
            self._messages.popleft()

    def hand_to(self, download: Download) -> None:
        left = [message for message in self._messages if not download.take(message)]
        self._messages = deque(left, self._messages.maxlen)
