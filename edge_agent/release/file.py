"""A model release: one zip file of graphs, weights, calibration and provenance."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct

from broker.support.files import write_atomically
from edge_agent.errors import ReleaseError, TillsignError
from edge_agent.release.calibration import Calibration, Policy
from edge_agent.release.spec import Model, Spec
from edge_agent.signatures.kinds import Modality

FORMAT = 1
MAX_BYTES = 128 * 2**20
SYNTHETIC = "synthetic"
"""In the place of a path, it names the shipped pen model that trained on no real signature."""
SYNTHETIC_PATH = Path(__file__).with_name("synthetic-pen.tillsign")

_FINDER, _FINDER_CARD = "finder", "finder/card.json"


class Provenance(Struct, frozen=True):
    corpora: list[str]
    recipe: dict[str, object]
    trained_on: list[str]
    """Hashes of the writers and signatures that training saw. No names, and no customers."""
    calibrated_on: list[str]

    @property
    def seen(self) -> list[str]:
        return self.trained_on + self.calibrated_on


class Manifest(Struct, frozen=True):
    calibration: Calibration
    provenance: Provenance
    policy: Policy


class FinderCard(Struct, frozen=True):
    provenance: Provenance
    pages: list[str]
    """The names of the real pages that training saw."""
    fonts: list[str]

    def after(self, start: "FinderCard | None") -> "FinderCard":
        """For a training that went on from another's weights."""
        if not start:
            return self
        now, then = self.provenance, start.provenance
        corpora, seen, pages, fonts = (
            sorted({*ours, *theirs})
            for ours, theirs in (
                (now.corpora, then.corpora),
                (now.trained_on, then.trained_on),
                (self.pages, start.pages),
                (self.fonts, start.fonts),
            )
        )
        recipe = now.recipe | {"start": then.recipe}
        return FinderCard(Provenance(corpora, recipe, seen, []), pages, fonts)


@dataclass(frozen=True)
class FinderModel:
    """The networks that find a signature on a page. Their weights are in their graphs."""

    graphs: dict[str, bytes]
    card: FinderCard

    @cached_property
    def name(self) -> str:
        graphs = b"".join(graph for _, graph in sorted(self.graphs.items()))
        return f"finder-{hashlib.sha256(graphs).hexdigest()[:12]}"

    def members(self) -> dict[str, bytes]:
        graphs = {f"{_FINDER}/{name}.onnx": graph for name, graph in sorted(self.graphs.items())}
        return {_FINDER_CARD: msgspec.json.encode(self.card, order="sorted"), **graphs}


class _Version(Struct):
    format: int


class _Header(_Version):
    spec: Spec
    manifest: Manifest


def starter_path(modality: Modality) -> Path:
    return Path(__file__).with_name(f"starter-{modality}.tillsign")


@dataclass(frozen=True, eq=False)
class Release:
    model: Model
    manifest: Manifest
    finder: FinderModel | None = None
    """An image release with none uses the starter's."""

    @cached_property
    def name(self) -> str:
        """Changes with anything that could change a verdict."""
        digest = hashlib.sha256()
        for member in self._members().values():
            digest.update(member)
        return f"{self.model.spec.network}-{digest.hexdigest()[:12]}"

    def _members(self) -> dict[str, bytes]:
        return {
            "manifest.json": msgspec.json.encode(
                _Header(FORMAT, self.model.spec, self.manifest), order="sorted"
            ),
            "weights.safetensors": safetensors.numpy.save(self.model.weights),
            **{f"{name}.onnx": graph for name, graph in sorted(self.model.graphs.items())},
            **(self.finder.members() if self.finder else {}),
        }

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, member in self._members().items():
                # ZipInfo's fixed date makes equal releases equal files.
                archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()

    def save(self, path: Path) -> None:
        write_atomically(path, self.to_bytes())


def release_path(name: str | os.PathLike[str]) -> Path:
    if (path := Path(name)) != Path(SYNTHETIC):
        return path
    if path.is_file():
        raise ReleaseError(
            f"{SYNTHETIC} names a model that comes with tillsign, and also a file here; "
            "rename the file, or give its full path"
        )
    return SYNTHETIC_PATH


def load_release(path: str | os.PathLike[str]) -> Release:
    path = release_path(path)
    try:
        with open(path, "rb") as file:
            return parse_release(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise ReleaseError(f"{path}: {error.strerror}") from error
    except ReleaseError as error:
        raise ReleaseError(f"{path}: {error}") from None


def parse_release(data: bytes) -> Release:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ReleaseError(f"the release is over the limit of {MAX_BYTES // 2**20} MiB")
            header = _parse_header(archive.read("manifest.json"))
            weights = safetensors.numpy.load(archive.read("weights.safetensors"))
            graphs, finder = _graphs(archive, "."), None
            if _FINDER_CARD in archive.namelist():
                card = msgspec.json.decode(archive.read(_FINDER_CARD), type=FinderCard)
                finder = FinderModel(_graphs(archive, _FINDER), card)
    except ReleaseError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        safetensors.SafetensorError,
        TillsignError,
        EOFError,
        KeyError,
        RuntimeError,
        ValueError,
    ) as error:
        raise ReleaseError(f"not a model release, or a damaged one ({error})") from error
    if not all(np.isfinite(tensor).all() for tensor in weights.values()):
        raise ReleaseError("the release has weights that are not finite")
    return Release(Model(header.spec, graphs, weights), header.manifest, finder)


def _graphs(archive: zipfile.ZipFile, folder: str) -> dict[str, bytes]:
    paths = (PurePosixPath(name) for name in archive.namelist() if name.endswith(".onnx"))
    return {path.stem: archive.read(str(path)) for path in paths if str(path.parent) == folder}


def _parse_header(data: bytes) -> _Header:
    if (version := msgspec.json.decode(data, type=_Version).format) != FORMAT:
        raise ReleaseError(f"the release has format {version}, not {FORMAT}; upgrade tillsign")
    header = msgspec.json.decode(data, type=_Header)
    if next(iter(header.manifest.calibration.kinds)).modality is not header.spec.modality:
        raise ReleaseError("the release's calibration is for another kind of signature")
    header.spec.check_preprocessing()
    return header
