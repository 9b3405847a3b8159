"""A build's version: the release's number, then a digest of the sources, as in 0.2.0+3f9a1c07b2e4.

It needs no git history, and an edit that was never committed changes it too.
"""

import hashlib
from pathlib import Path

RELEASE = "0.2.0"
SOURCES = (
    "broker/**/*",
    "edge_agent/**/*",
    "trainer/**/*",
    "pyproject.toml",
    "constraints.txt",
    "deploy/slim.txt",
)


def version() -> str:
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    files = (path for pattern in SOURCES for path in root.glob(pattern) if path.is_file())
    for name in sorted(path.relative_to(root).as_posix() for path in files):
        if "/__pycache__/" not in name:
            digest.update(name.encode() + hashlib.sha256((root / name).read_bytes()).digest())
    return f"{RELEASE}+{digest.hexdigest()[:12]}"
