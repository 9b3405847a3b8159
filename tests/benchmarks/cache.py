"""Where a long benchmark keeps its finished parts, so that it can resume."""

import hashlib

from tests.helpers.support import ROOT

SOURCES = ("broker", "edge_agent", "trainer", "tests/benchmarks", "tests/helpers")


def cache_folder(out, *settings):
    """A folder in `out` for this code and these settings. Any change gets a new one."""
    digest = hashlib.sha256(repr(settings).encode() + (ROOT / "constraints.txt").read_bytes())
    for path in sorted(path for source in SOURCES for path in (ROOT / source).rglob("*")):
        if path.suffix in (".py", ".tillsign"):
            digest.update(path.read_bytes())
    folder = out / digest.hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    return folder
