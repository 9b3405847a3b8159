"""Read SVC2004 or the plain layout, from a folder or a zip."""

import logging
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from edge_agent.capture.read import MAX_BYTES, decode_signature
from edge_agent.errors import CaptureError
from edge_agent.pen.signature import PenSignature
from edge_agent.pen.trace import resample
from trainer.corpus.writers import SYNTHETIC_PREFIX, CorpusError, Writer

log = logging.getLogger(__name__)

MAX_FILES = 1_000_000
_SVC_NAME = re.compile(r"u(\d+)s(\d+)\.txt", re.IGNORECASE)
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}


@dataclass
class Corpus:
    writers: list[Writer] = field(default_factory=list)
    duplicates: int = 0
    unusable: list[str] = field(default_factory=list)
    """Why each file or writer that was left out could not be used."""


@dataclass
class _Folder:
    """One writer's signatures, by role."""

    references: list[PenSignature] = field(default_factory=list)
    genuine: list[PenSignature] = field(default_factory=list)
    forged: list[PenSignature] = field(default_factory=list)


def read_corpora(paths: Sequence[Path]) -> Corpus:
    """Read several corpora as one. Of equal captures the first is kept, and genuine come first."""
    corpus, seen = Corpus(), set[str]()
    for path in paths:
        folders: dict[tuple[str, str], _Folder] = defaultdict(_Folder)
        for (population, writer, role), signature in _signatures(path, corpus):
            if signature.fingerprint in seen:
                corpus.duplicates += 1
                continue
            seen.add(signature.fingerprint)
            getattr(folders[population, writer], role).append(signature)
        corpus.writers += _writers(path, folders, corpus)
    if not corpus.writers:
        first = f"; for one, {corpus.unusable[0]}" if corpus.unusable else ""
        raise CorpusError(f"no writer has two usable genuine signatures{first}")
    if corpus.unusable:
        log.warning("left out %d, such as %s", len(corpus.unusable), corpus.unusable[0])
    return corpus


def _signatures(path: Path, corpus: Corpus) -> Iterator[tuple[tuple[str, str, str], PenSignature]]:
    found = False
    for name, data in _files(path):
        found = True
        try:
            signature = decode_signature(data, name=str(name))
            resample(signature, signature.kind)
        except CaptureError as error:
            corpus.unusable.append(str(error))
        else:
            place = _place(name)
            assert place is not None
            yield place, signature
    if not found:
        raise CorpusError(
            f"{path} holds no WRITER/genuine/* files, and no SVC2004 files such as U1S1.TXT"
        )


def _place(name: PurePosixPath) -> tuple[str, str, str] | None:
    """A file's population (empty in the plain layout), writer and role, if it has them."""
    if any(part.startswith(".") or part.lower() in _LITTER for part in name.parts):
        return None
    role = name.parent.name.lower()
    if role in ("genuine", "forged") and len(name.parts) >= 3:
        marked = role == "genuine" and name.name.lower().startswith("ref-")
        return "", str(name.parent.parent), "references" if marked else role
    if match := _SVC_NAME.fullmatch(name.name):
        index = int(match[2])
        role = "references" if index <= 10 else "genuine" if index <= 20 else "forged"
        return "svc2004", str(name.parent / f"U{int(match[1])}"), role
    return None


def _files(path: Path) -> Iterator[tuple[PurePosixPath, bytes]]:
    if path.is_dir():
        names = [p.relative_to(path).as_posix() for p in path.rglob("*") if p.is_file()]
        for name in _in_order(path, names):
            with open(path / name, "rb") as file:
                yield PurePosixPath(name), file.read(MAX_BYTES + 1)
        return
    try:
        with zipfile.ZipFile(path) as archive:
            for name in _in_order(path, [n for n in archive.namelist() if not n.endswith("/")]):
                with archive.open(name) as member:
                    yield PurePosixPath(name), member.read(MAX_BYTES + 1)
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise CorpusError(f"{path} is not a folder or a readable zip: {error}") from error


def _in_order(path: Path, names: list[str]) -> list[str]:
    """The corpus's files, genuine before forged, with `2` before `10`."""
    if len(names) > MAX_FILES:
        raise CorpusError(f"{path} has {len(names):,} files; the limit is {MAX_FILES:,}")
    keys = {
        name: (place[2] == "forged", re.sub(r"\d+", lambda m: m[0].zfill(12), name.lower()))
        for name in names
        if (place := _place(PurePosixPath(name)))
    }
    return sorted(keys, key=keys.__getitem__)


def _writers(path: Path, folders: dict[tuple[str, str], _Folder], corpus: Corpus) -> list[Writer]:
    title = path.resolve().name.removesuffix(".zip")
    numbers = _numbers([PurePosixPath(name).name for _, name in folders])
    writers = []
    for ((svc, location), folder), number in zip(folders.items(), numbers, strict=True):
        name, genuine = PurePosixPath(location).name, folder.references + folder.genuine
        if len(genuine) < 2:
            corpus.unusable.append(f"{location}: fewer than two genuine signatures")
            continue
        if folder.references and folder.genuine:
            split, pool = "later-day" if svc else "ref-files", len(folder.references)
        else:
            split, pool = "first-half", len(genuine) // 2
        if svc:
            source, number = f"svc2004-task{1 + genuine[0].has_pressure}", int(name[1:])
        else:
            source = title
        population = svc or (
            name.rpartition("-")[0] if name.startswith(SYNTHETIC_PREFIX) else title
        )
        writers.append(
            Writer(genuine, folder.forged, source, name, number, population, split, pool)
        )
    return writers


def _numbers(names: list[str]) -> list[int]:
    """The numbers that end the writers' names if they are all different, or else 1, 2, 3..."""
    found = [int(m[1]) for name in names if (m := re.search(r"(\d{1,9})\D*$", name))]
    return found if len(set(found)) == len(names) else list(range(1, len(names) + 1))
