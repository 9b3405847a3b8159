"""Read SVC2004, CEDAR, BHSig260 or the plain layout, from a folder or a zip."""

import logging
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from broker.support.parallel import mapped
from edge_agent.capture.read import MAX_BYTES, decode_signature
from edge_agent.errors import CaptureError
from edge_agent.features.usable import usable
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from trainer.corpus.layouts import SVC2004, Place, is_litter, places_of
from trainer.corpus.synthetic import TUNED_FILE, parse_tuned_writers
from trainer.corpus.writers import SYNTHETIC_PREFIX, CorpusError, Split, Writer

log = logging.getLogger(__name__)

MAX_FILES = 1_000_000
LEAST_SHARE = 200  # files: fewer do not repay a process


@dataclass
class Corpus:
    writers: list[Writer] = field(default_factory=list)
    duplicates: int = 0
    unusable: list[str] = field(default_factory=list)
    """Why each file or writer that was left out could not be used."""


@dataclass
class _Folder:
    """One writer's signatures, by role."""

    references: list[Signature] = field(default_factory=list)
    genuine: list[Signature] = field(default_factory=list)
    forged: list[Signature] = field(default_factory=list)


def read_corpora(paths: Sequence[Path], most_writers: int | None = None, jobs: int = 1) -> Corpus:
    """Read several corpora as one. Of equal captures the first is kept, and genuine come first.

    `most_writers` stops each corpus short, for a quick look.
    """
    corpus, seen = Corpus(), set[str]()
    for path in paths:
        folders: dict[tuple[str, str], _Folder] = defaultdict(_Folder)
        for (population, writer, role), signature in _signatures(path, corpus, most_writers, jobs):
            if signature.fingerprint in seen:
                corpus.duplicates += 1
                continue
            seen.add(signature.fingerprint)
            getattr(folders[population, writer], role).append(signature)
        corpus.writers += _with_tuning(path, _writers(path, folders, corpus))
    if not corpus.writers:
        first = f"; for one, {corpus.unusable[0]}" if corpus.unusable else ""
        raise CorpusError(f"no writer has two usable genuine signatures{first}")
    if corpus.unusable:
        log.warning("left out %d, such as %s", len(corpus.unusable), corpus.unusable[0])
    return corpus


def _signatures(
    path: Path, corpus: Corpus, most_writers: int | None, jobs: int
) -> Iterator[tuple[Place, Signature]]:
    with opened(path) as (everything, _):
        found = sorted(name for name in everything if not is_litter(name))
    if len(found) > MAX_FILES:
        raise CorpusError(f"{path} has {len(found):,} files; the limit is {MAX_FILES:,}")
    places = places_of(found)
    names = _in_order(places, most_writers)
    if not names:
        raise CorpusError(
            f"{path} holds no WRITER/genuine/* files, and none named as in SVC2004 (U1S1.TXT), "
            "CEDAR (original_1_1.png) or BHSig260 (B-S-1-G-01.tif)"
        )
    corpus.unusable += [
        f"{name}: it is in no writer's genuine or forged folder"
        for name in found
        if name not in places and not _is_tuning(name)
    ]
    size = max(-(-len(names) // (4 * jobs)), LEAST_SHARE)
    shares = [names[start : start + size] for start in range(0, len(names), size)]
    decoded = (item for share in mapped(partial(_decode, path), shares, jobs) for item in share)
    for name, item in zip(names, decoded, strict=True):
        if isinstance(item, str):
            corpus.unusable.append(item)
        else:
            yield places[name], item


def _decode(path: Path, names: list[str]) -> list[Signature | str]:
    """Each file's signature, or why it has none."""
    decoded: list[Signature | str] = []
    with opened(path) as (_, open_file):
        for name in names:
            try:
                with open_file(name) as file:
                    signature = decode_signature(file.read(MAX_BYTES + 1), name=name)
                kept = usable(signature)
                # Strokes stay as recorded, so that figures can be set beside published ones.
                decoded.append(signature if isinstance(signature, PenSignature) else kept)
            except CaptureError as error:
                decoded.append(str(error))
            except OSError as error:
                decoded.append(f"{name}: {error.strerror or error}")
    return decoded


@contextmanager
def opened(path: Path) -> Iterator[tuple[Iterable[str], Callable[[str], IO[bytes]]]]:
    """The files' names, and how to open one."""
    if path.is_dir():
        yield _walk(path), lambda name: (path / name).open("rb")
        return
    try:
        with zipfile.ZipFile(path) as archive:
            # Some of Windows's tools write backslashes.
            stored = {PurePosixPath(n.replace("\\", "/")).as_posix(): n for n in archive.namelist()}
            files = (name for name, written in stored.items() if written[-1:] not in "/\\")
            yield files, lambda name: archive.open(stored[name])
    except OSError as error:
        raise CorpusError(f"{path}: {error.strerror}") from error
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise CorpusError(f"{path} is not a folder or a readable zip: {error}") from error


def _walk(root: Path) -> Iterator[str]:
    """Links are followed, but not back to a folder above them."""

    def refuse(error: OSError) -> None:
        raise CorpusError(f"{error.filename}: {error.strerror}")

    for name, inner, files in os.walk(root, onerror=refuse, followlinks=True):
        folder = Path(name)
        if folder.is_symlink() and any(map(folder.samefile, folder.parents)):
            inner.clear()
            continue
        inner[:] = [name for name in inner if not is_litter(name)]
        for file in files:
            if not (folder / file).is_fifo():
                yield (folder / file).relative_to(root).as_posix()


def _in_order(places: dict[str, Place], most_writers: int | None) -> list[str]:
    """The corpus's files, genuine before forged, with `2` before `10`."""
    ordered = sorted(places, key=lambda name: (places[name].role == "forged", _natural(name)))
    writers = set(list(dict.fromkeys(places[name].writer for name in ordered))[:most_writers])
    return [name for name in ordered if places[name].writer in writers]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.lower())


def _writers(path: Path, folders: dict[tuple[str, str], _Folder], corpus: Corpus) -> list[Writer]:
    title = path.resolve().name.removesuffix(".zip")
    numbers = _numbers([PurePosixPath(name).name for _, name in folders])
    writers = []
    for ((known, location), folder), number in zip(folders.items(), numbers, strict=True):
        name, genuine = PurePosixPath(location).name, folder.references + folder.genuine
        if len(genuine) < 2:
            corpus.unusable.append(f"{location}: fewer than two genuine signatures")
            continue
        if folder.references and folder.genuine:
            split = Split.LATER_DAY if known == SVC2004 else Split.REF_FILES
            pool = len(folder.references)
        elif genuine[0].kind is Kind.IMAGE:
            split, pool = Split.RANDOM, len(genuine)
        else:
            split, pool = Split.FIRST_HALF, len(genuine) // 2
        source = known or title
        if known:
            number = _numbers([name])[0]
        if known == SVC2004:
            source += f"-task{1 + (genuine[0].kind is Kind.PRESSURE)}"
        population = known or (
            name.rpartition("-")[0] if name.startswith(SYNTHETIC_PREFIX) else title
        )
        writers.append(
            Writer(genuine, folder.forged, source, name, number, population, split, pool)
        )
    return writers


def _is_tuning(name: str) -> bool:
    return PurePosixPath(name).name == TUNED_FILE


def _with_tuning(path: Path, writers: list[Writer]) -> list[Writer]:
    """Tuned synthetic writers owe something to volunteers, who then cannot test a model of them."""
    if not any(writer.synthetic for writer in writers):
        return writers
    seen = []
    with opened(path) as (names, open_file):
        for name in (name for name in names if _is_tuning(name) and not is_litter(name)):
            with open_file(name) as file:
                seen += parse_tuned_writers(file.read(MAX_BYTES), path / name).seen
    return [replace(writer, tuned_on=seen) if writer.synthetic else writer for writer in writers]


def _numbers(names: list[str]) -> list[int]:
    """The numbers that end the writers' names if they are all different, or else 1, 2, 3..."""
    found = [int(m[1]) for name in names if (m := re.search(r"(\d{1,9})\D*$", name))]
    return found if len(set(found)) == len(names) else list(range(1, len(names) + 1))
