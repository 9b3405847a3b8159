"""Training episodes: a writer's references, and queries that should and should not match them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_agent.arrays import Floats
from edge_agent.errors import CaptureError
from edge_agent.pen import augment
from edge_agent.pen.features import features
from edge_agent.pen.matcher import Aligner
from edge_agent.pen.packing import Packed, pack
from edge_agent.pen.signature import Kind, PenSignature, shared_kind

REFERENCES = 2
GENUINE = 3
FORGED = 3
STRANGERS = 1
SIZE = REFERENCES + GENUINE + FORGED + STRANGERS

_KIND_SHARES = {Kind.SHAPE: 0.2, Kind.TIME: 0.2, Kind.PRESSURE: 0.6}
_OTHER_PAD_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Signer:
    genuine: list[PenSignature]
    """At least two, oldest first."""
    forged: list[PenSignature]


def draw_episode(
    signers: Sequence[Signer], index: int, rng: np.random.Generator, round_up: bool = False
) -> Packed:
    """`SIZE` signatures about `signers[index]`, in the order of the constants above."""
    signer = signers[index]
    # References and queries come from different halves, and so from different days.
    half = len(signer.genuine) // 2
    halves = signer.genuine[:half], signer.genuine[half:]
    first = int(rng.integers(2))
    own = _pick(halves[first], REFERENCES, rng) + _pick(halves[1 - first], GENUINE, rng)
    # One imitation even beside real forgeries: a corpus has few forgers, and they are soon learned.
    real = FORGED - 1 if signer.forged else 0
    own += _pick(signer.forged, real, rng)
    imitations = [augment.imitation(s, rng) for s in _pick(signer.genuine, FORGED - real, rng)]
    # Alone, they must also teach the pace that real forgeries would have shown.
    own += imitations if real else [augment.evenly_paced(s, rng) for s in imitations]

    wanted = list(_KIND_SHARES)[rng.choice(len(_KIND_SHARES), p=list(_KIND_SHARES.values()))]
    kind = shared_kind([wanted, *(signature.kind for signature in own)])
    others = [s for s in signers if s is not signer and s.genuine[0].kind.rank >= kind.rank]
    strangers = others[rng.integers(len(others))].genuine if others else own[-FORGED:]
    signatures = own + _pick(strangers, STRANGERS, rng)

    change = augment.another_writer(rng)
    sequences = []
    for signature in signatures:
        changed = augment.another_day(change(signature), rng)
        if rng.random() < _OTHER_PAD_SHARE:
            changed = augment.another_pad(changed, rng)
        try:
            sequences.append(features(changed, kind))
        except CaptureError:  # a barely usable signature, which the changes tipped over
            sequences.append(features(signature, shared_kind([kind, signature.kind])))
    return pack(sequences, round_up)


def align_episode(episode: Packed, embedding: Floats, aligner: Aligner) -> dict[str, Floats]:
    """The loss's other inputs: the warping paths, which it takes as fixed.

    `paths` is (reference steps, steps), and holds the weight of each pair of steps in its gap.
    `members` is (SIZE, steps), and says which signature each step belongs to.
    """
    spans = episode.spans
    paths = np.zeros((spans[REFERENCES].start, len(embedding)), np.float32)
    members = np.zeros((SIZE, len(embedding)), np.float32)
    for number, query in enumerate(spans):
        members[number, query] = 1
        for reference in spans[: min(number, REFERENCES)]:
            _, (rows, columns) = aligner.align(embedding[reference], embedding[query])
            paths[reference, query][rows, columns] = 1 / len(rows)
    return {"paths": paths, "members": members}


def _pick(
    signatures: Sequence[PenSignature], count: int, rng: np.random.Generator
) -> list[PenSignature]:
    """Without repeats, as far as there are enough."""
    return [signatures[i] for i in np.resize(rng.permutation(len(signatures)), count).tolist()]
