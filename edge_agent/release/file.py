"""A model release: one zip file of graphs, weights, calibration and provenance."""

import hashlib
import io
import os
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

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


def load_release(path: str | os.PathLike[str]) -> Release:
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
            graphs = {
                Path(n).stem: archive.read(n) for n in archive.namelist() if n.endswith(".onnx")
            }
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
    return Release(Model(header.spec, graphs, weights), header.manifest)


def _parse_header(data: bytes) -> _Header:
    if (version := msgspec.json.decode(data, type=_Version).format) != FORMAT:
        raise ReleaseError(f"the release has format {version}, not {FORMAT}; upgrade tillsign")
    header = msgspec.json.decode(data, type=_Header)
    if next(iter(header.manifest.calibration.kinds)).modality is not header.spec.modality:
        raise ReleaseError("the release's calibration is for another kind of signature")
    header.spec.check_preprocessing()
    return header
