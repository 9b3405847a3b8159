"""Fetch SVC2004 from its publisher."""

import hashlib
import http.client
import urllib.request
from collections.abc import Mapping
from pathlib import Path

from broker.support.files import write_atomically
from trainer.corpus.writers import CorpusError

PUBLISHER = "https://cse.hkust.edu.hk/svc2004/"
CHECKSUMS = {
    "Task1.zip": "719761a64707c3d56188a3c01db18a9b8aeec0ee63fed36a961218637f1e93f5",
    "Task2.zip": "121c6c375c61de76348a598a3988122f61b65cea29d10d39a56394a00cbdf23f",
}
MAX_BYTES = 32 * 2**20


def download_svc2004(
    out: Path, url: str = PUBLISHER, checksums: Mapping[str, str] = CHECKSUMS
) -> list[Path]:
    """Save both tasks in `out`. A file with the wrong checksum is never kept."""
    paths = []
    for name, expected in checksums.items():
        path = out / f"svc2004-{name.lower()}"
        if not path.exists():
            address = f"{url.rstrip('/')}/{name}"
            write_atomically(path, _checked(_fetch(address), expected, address))
        _checked(path.read_bytes(), expected, str(path))
        paths.append(path)
    return paths


def _fetch(address: str) -> bytes:
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            return bytes(response.read(MAX_BYTES))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise CorpusError(f"cannot download {address}: {error}") from error


def _checked(data: bytes, expected: str, source: str) -> bytes:
    if (actual := hashlib.sha256(data).hexdigest()) != expected:
        raise CorpusError(f"{source} has the SHA-256 checksum {actual}, not {expected}")
    return data
