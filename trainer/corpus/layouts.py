"""What a file's path says about it, in each corpus layout."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

SVC2004 = "svc2004"

_SVC = re.compile(r"u(\d{1,9})s(\d{1,9})\.txt")
_CEDAR = re.compile(r"(original|forgeries)_(\d{1,9})_\d+\.\w+")
_BHSIG = re.compile(r"([bh])-s-(\d{1,9})-([gf])-\d+\.\w+")
_SCRIPTS = {"b": "bhsig260-bengali", "h": "bhsig260-hindi"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


class Place(NamedTuple):
    population: str
    """Empty in the plain layout."""
    writer: str
    role: str
    """references, genuine or forged."""


def place_of(path: PurePosixPath) -> Place | None:
    if any(part.startswith(".") or part.lower() in _LITTER for part in path.parts):
        return None
    name, role = path.name.lower(), path.parent.name.lower()
    if role in ("genuine", "forged") and len(path.parts) >= 3:
        marked = role == "genuine" and name.startswith("ref-")
        return Place("", str(path.parent.parent), "references" if marked else role)
    if match := _SVC.fullmatch(name):
        index = int(match[2])
        role = "references" if index <= 10 else "genuine" if index <= 20 else "forged"
        return Place(SVC2004, str(path.parent / f"U{int(match[1])}"), role)
    if match := _CEDAR.fullmatch(name):
        return Place("cedar", str(int(match[2])), "genuine" if match[1] == "original" else "forged")
    if match := _BHSIG.fullmatch(name):
        role = "genuine" if match[3] == "g" else "forged"
        return Place(_SCRIPTS[match[1]], str(int(match[2])), role)
    return None
