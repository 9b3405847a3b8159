"""Synthetic writers: invented people, each with signatures from two days, and forgers."""

from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct

from broker.support.files import write_atomically
from edge_agent.augment.augmenters import Ranges, check_ranges
from edge_agent.capture import picture, plain_csv
from edge_agent.signatures.pen import PenSignature
from trainer.corpus.handwriting import Plan, write
from trainer.corpus.styles import Style, invent
from trainer.corpus.variation import DEFAULTS, LIMITS, imitate, on_some_day, person, vary
from trainer.corpus.writers import SYNTHETIC_PREFIX, CorpusError, Split, Writer

TUNED_FILE = "tuned.json"

Chances = Iterator[np.random.Generator]
"""A generator for each signature, which may be the same one."""


class TunedWriters(Struct, frozen=True, forbid_unknown_fields=True):
    """What `tune --synthetic` finds."""

    ranges: Ranges
    seen: list[str] = msgspec.field(default_factory=list)
    """The hashes of the volunteers that it was tuned on."""

    def __post_init__(self) -> None:
        check_ranges(self.ranges, LIMITS, DEFAULTS)


UNTUNED = TunedWriters(DEFAULTS)


def parse_tuned_writers(data: bytes, source: str | Path) -> TunedWriters:
    try:
        return msgspec.json.decode(data, type=TunedWriters)
    except msgspec.DecodeError as error:
        raise CorpusError(f"{source} is not what tune --synthetic writes: {error}") from error


def load_tuned_writers(path: Path) -> TunedWriters:
    """From the file, or the folder that holds it."""
    path = path / TUNED_FILE if path.is_dir() else path
    return parse_tuned_writers(path.read_bytes(), path)


def signed(plan: Plan, ranges: Ranges, count: int, chances: Chances) -> list[PenSignature]:
    """Half are from a first day, and the rest from a later one."""
    own = person(ranges, rng := next(chances))
    days = [on_some_day(plan, rng, own) for _ in range(2)]
    return [
        write(vary(days[index >= count // 2], rng, 1, own), rng)
        for index, rng in enumerate(islice(chances, count))
    ]


def forgeries(plan: Plan, ranges: Ranges, count: int, chances: Chances) -> list[PenSignature]:
    """Each is by another forger."""
    return [write(imitate(plan, rng, ranges), rng) for rng in islice(chances, count)]


def synthetic_writer(
    number: int,
    seed: int = 0,
    genuine: int = 20,
    forged: int = 20,
    style: Style = Style.CURSIVE,
    tuned: TunedWriters = UNTUNED,
) -> Writer:
    rng = np.random.default_rng([seed, number])
    plan, population = invent(rng, style), f"{SYNTHETIC_PREFIX}{seed}"
    return Writer(
        genuine=[*signed(plan, tuned.ranges, genuine, repeat(rng))],
        forged=[*forgeries(plan, tuned.ranges, forged, repeat(rng))],
        corpus="synthetic",
        name=f"{population}-{number:03}",
        number=number,
        population=population,
        split=Split.FIRST_HALF,
        pool=genuine // 2,
        tuned_on=tuned.seen,
    )


def synthetic_writers(
    count: int,
    seed: int = 0,
    genuine: int = 20,
    forged: int = 20,
    style: Style = Style.CURSIVE,
    tuned: TunedWriters = UNTUNED,
) -> list[Writer]:
    return [synthetic_writer(n, seed, genuine, forged, style, tuned) for n in range(1, count + 1)]


def save_corpus(writers: list[Writer], out: Path, tuned: TunedWriters = UNTUNED) -> None:
    """Write the plain layout, into a folder that is new or empty."""
    if out.exists() and any(out.iterdir()):
        raise CorpusError(f"{out} is not empty; choose a new folder")
    if tuned != UNTUNED:
        write_atomically(out / TUNED_FILE, msgspec.json.encode(tuned))
    for writer in writers:
        for role, signatures in (("genuine", writer.genuine), ("forged", writer.forged)):
            for index, signature in enumerate(signatures, 1):
                path = out / writer.name / role / f"{index:02}"
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(signature, PenSignature):
                    path.with_suffix(".csv").write_bytes(plain_csv.encode(signature))
                else:
                    path.with_suffix(".png").write_bytes(picture.encode(signature))
