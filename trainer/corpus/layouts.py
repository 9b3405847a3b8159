"""What a file's path says about it, in each corpus layout."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

SVC2004 = "svc2004"

_SVC = re.compile(r"u(\d{1,9})s(\d{1,9})\.txt")
_CEDAR = re.compile(r"(original|forgeries)_(\d{1,9})_\d+\.\w+")
_BHSIG = re.compile(r"([bh])-s-(\d{1,9})-([gf])-\d+\.\w+")
_SCRIPTS = {"b": "bhsig260-bengali", "h": "bhsig260-hindi"}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_FOLDERS = {
    "references": ("references", "reference", "refs"),
    "genuine": ("genuine", "genuines", "original", "originals", "real", "authentic"),
    "forged": ("forged", "forgery", "forgeries", "forg", "fake", "fakes"),
}
_ROLES = {folder: role for role, folders in _FOLDERS.items() for folder in folders}
_SESSION = re.compile(r"day|session|visit|week|\d{4}-\d\d", re.IGNORECASE)


class Place(NamedTuple):
    population: str
    """Empty in the plain layout."""
    writer: str
    role: str
    """references, genuine or forged."""


def is_litter(name: str) -> bool:
    """What operating systems leave in folders."""
    return any(
        part.startswith(".") or part.lower() in _LITTER for part in PurePosixPath(name).parts
    )


def places_of(names: Iterable[str]) -> dict[str, Place]:
    """For each of a corpus's files whose path tells its writer."""
    places, filed = {}, {}
    for name in names:
        path = PurePosixPath(name)
        at = max(
            (n for n, part in enumerate(path.parts[:-1]) if part.lower() in _ROLES), default=-1
        )
        in_writers_folder = at > 0 and path.parent.name.lower() in ("genuine", "forged")
        if not in_writers_folder and (place := _by_file_name(path)):
            places[name] = place
        elif at >= 0:
            filed[name] = path.parts[:at], _ROLES[path.parts[at].lower()], path.parts[at + 1 :]
    # genuine/WRITER/*, perhaps under the corpus's own folder, and not WRITER/genuine/DAY/*.
    role_first = len({above for above, _, _ in filed.values()}) == 1 and all(
        len(below) > 1 and not _SESSION.search(below[0])
        for _, role, below in filed.values()
        if role != "forged"
    )
    for name, (above, role, below) in filed.items():
        if writer := below[:-1][:1] if role_first else above:
            marked = role == "genuine" and below[-1].lower().startswith("ref-")
            places[name] = Place("", "/".join(writer), "references" if marked else role)
    return places


def _by_file_name(path: PurePosixPath) -> Place | None:
    name = path.name.lower()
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
