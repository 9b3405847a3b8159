"""Training episodes: a writer's references, and queries that should and should not match them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import training_duplicate
from edge_agent.features.packing import Packed, pack
from edge_agent.release.spec import Spec
from edge_agent.signatures.kinds import Kind, richest_of
from edge_agent.signatures.signature import Signature

REFERENCES = 2
GENUINE = 3
FORGED = 3
STRANGERS = 1
SIZE = REFERENCES + GENUINE + FORGED + STRANGERS


@dataclass(frozen=True, eq=False)
class Signer:
    genuine: list[Signature]
    """At least two, oldest first."""
    forged: list[Signature]


def draw_episode(
    spec: Spec,
    signers: Sequence[Signer],
    index: int,
    rng: np.random.Generator,
    round_up: bool = False,
) -> Packed:
    signatures, kind = pick_episode(spec, signers, index, rng)
    duplicate = training_duplicate(spec.augmentation, rng)
    sequences = _changes(spec).episode_features(signatures, kind, rng, duplicate)
    return pack(sequences, spec.frontend, round_up)


def pick_episode(
    spec: Spec, signers: Sequence[Signer], index: int, rng: np.random.Generator
) -> tuple[list[Signature], Kind]:
    """`SIZE` signatures about `signers[index]`, in the order of the constants above."""
    signer = signers[index]
    # References and queries come from different halves, and so from different days.
    half = len(signer.genuine) // 2
    halves = signer.genuine[:half], signer.genuine[half:]
    first = int(rng.integers(2))
    own = _pick(halves[first], REFERENCES, rng) + _pick(halves[1 - first], GENUINE, rng)
    changes = _changes(spec)
    if signer.forged:
        own += _pick(signer.forged, FORGED, rng)
    else:
        own += [changes.imitation(s, rng) for s in _pick(signer.genuine, FORGED, rng)]

    kinds, shares = zip(*changes.KIND_SHARES.items(), strict=True)
    drawn = kinds[rng.choice(len(kinds), p=shares)]
    kind = richest_of(spec.frontend.KINDS, [drawn, *(s.kind for s in own)])
    if Kind.RHYTHM in kind.ladder:
        own[-FORGED:] = [changes.at_some_pace(s, own[:REFERENCES], rng) for s in own[-FORGED:]]
    others = [s for s in signers if s is not signer and kind in s.genuine[0].kind.ladder]
    strangers = others[rng.integers(len(others))].genuine if others else own[-FORGED:]
    return own + _pick(strangers, STRANGERS, rng), kind


def _changes(spec: Spec) -> ModuleType:
    """It has `imitation`, `episode_features` and `KIND_SHARES`, which says how often training uses
    each kind of capture. The one for pictures needs the image extra.
    """
    return import_module(f"edge_agent.augment.{spec.modality}_changes")


def align_episode(
    episode: Packed, embedding: Floats, align: Callable[[Floats, Floats], Iterable[Any]]
) -> dict[str, Floats]:
    """The loss's other inputs: the pairs of steps, which it takes as fixed.

    `paths` is (reference steps, steps), and holds the weight of each pair of steps in its gap.
    `members` is (SIZE, steps), and says which signature each step belongs to.
    """
    spans = episode.spans
    paths = np.zeros((spans[REFERENCES].start, len(embedding)), np.float32)
    members = np.zeros((SIZE, len(embedding)), np.float32)
    for number, query in enumerate(spans):
        members[number, query] = 1
        for reference in spans[: min(number, REFERENCES)]:
            _, (rows, columns) = align(embedding[reference], embedding[query])
            np.add.at(paths[reference, query], (rows, columns), 1 / len(rows))
    return {"paths": paths, "members": members}


def _pick(signatures: Sequence[Signature], count: int, rng: np.random.Generator) -> list[Signature]:
    """Without repeats, as far as there are enough."""
    return [signatures[i] for i in np.resize(rng.permutation(len(signatures)), count).tolist()]
