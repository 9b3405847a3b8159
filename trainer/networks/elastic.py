"""What the networks of the elastic matcher share: pairing steps, the gap, and the episodes' loss.

Every step of each signature is paired with its most similar step in the other. The gap is the
mean distance of the pairs.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from edge_agent.arrays import Floats, Weights
from edge_agent.features.frontend import frontend_of
from edge_agent.features.packing import Packed, pack
from edge_agent.features.pen.resampling import MAX_FRAMES, MIN_FRAMES
from edge_agent.learning.episodes import GENUINE, REFERENCES, SIZE, align_episode, draw_episode
from edge_agent.matchers.aligner import Aligner
from edge_agent.signatures.kinds import Modality
from trainer.corpus.writers import Writer
from trainer.networks.description import Encoder, GraphSource, Method, Setup, Tensors, tensors

EMBEDDING = 32
"""The values of a step's row that the loss sees. Together they have unit length."""
COST_FLOOR = 1e-3  # keeps the slope finite where two steps are equal
MARGIN = 0.08
SHARPNESS = 24.0
FULL_POPULATION = 30  # writers: a smaller one gets a smaller share, or it is learned by heart


class StepEncoder(Encoder):
    """`forward` takes a `Packed`'s inputs, and gives a row for each step."""

    MODALITY: Modality
    ROW_WIDTH = EMBEDDING
    ROW_SQUARE = 1.0
    """Every row's squared length, so that a product of two rows gives their distance."""
    GEOMETRIC = False
    """Which mean of the pairs' distances the gap is."""
    THRESHOLD = -0.2
    """The distance that the loss puts between genuine queries and the others."""

    def gap(self, squares: Tensor, mean: Callable[[Tensor], Tensor]) -> Tensor:
        """From the squared distances of steps, and a function that averages over the pairs."""
        if self.GEOMETRIC:
            return torch.exp(0.5 * mean(torch.log(squares)))
        return mean(torch.sqrt(squares))

    def align(self, inputs: Tensors) -> Tensors:
        squares = squares_of(2 * inputs["first"] @ inputs["second"].T, self.ROW_SQUARE)
        rows = torch.cat([torch.arange(squares.shape[0]), squares.argmin(0)])
        columns = torch.cat([squares.argmin(1), torch.arange(squares.shape[1])])
        path = torch.stack([rows, columns])
        return {"gap": self.gap(squares[rows, columns], torch.mean), "path": path}

    def gaps(self, inputs: Tensors) -> Tensors:
        """The same gaps for several references at once, and with no paths, which cost the most."""
        products = inputs["references"] @ inputs["query"].T
        squares = squares_of(
            2 * torch.cat([products.amax(2), products.amax(1)], 1), self.ROW_SQUARE
        )
        return {"gaps": self.gap(squares, lambda costs: (costs * inputs["shares"]).sum(1))}

    def loss(self, embedding: Tensor, paths: Tensor, members: Tensor) -> Tensor:
        """Rank genuine queries before the others, and put one threshold between them for everyone.

        Values past `EMBEDDING` have chosen the pairs in `paths`, but count for nothing here:
        models that leave them out of the loss make fewer errors.
        """
        rows, steps = embedding[:, :EMBEDDING], paths.shape[0]
        square = rows[:1].detach().square().sum()
        gaps = self.gap(  # (REFERENCES, SIZE)
            squares_of(2 * rows[:steps] @ rows.T, square),
            lambda costs: members[:REFERENCES, :steps] @ (costs * paths) @ members.T,
        )
        return self.loss_of(gaps)

    def loss_of(self, gaps: Tensor) -> Tensor:
        # Unlike a verdict's distance, this has no term for the nearest reference.
        distances = torch.log(gaps[:, REFERENCES:].mean(0)) - 0.5 * torch.log(gaps[0, 1])
        return separation(
            distances[:GENUINE] - self.THRESHOLD, distances[GENUINE:] - self.THRESHOLD
        )

    def step(self, inputs: Tensors) -> Tensors:
        rest = dict(inputs)
        paths, members = rest.pop("paths"), rest.pop("members")
        return self.gradients(self.loss(self.embed(rest)["embedding"], paths, members), inputs)

    def graphs(self) -> dict[str, GraphSource]:
        frontend = frontend_of(self.MODALITY)

        def packed(rng: np.random.Generator, lengths: list[int]) -> Packed:
            shapes = [(frontend.CHANNELS, length) for length in lengths]
            return pack([rng.standard_normal(shape, np.float32) for shape in shapes], frontend)

        def rows(rng: np.random.Generator, *shape: int) -> Floats:
            values = torch.tensor(rng.standard_normal((math.prod(shape), self.ROW_WIDTH), "f"))
            return np.reshape(self.ROW_SQUARE**0.5 * unit(values).numpy(), (*shape, -1))

        def two(rng: np.random.Generator, steps: tuple[int, int]) -> Weights:
            return {"first": rows(rng, steps[0]), "second": rows(rng, steps[1])}

        def several(rng: np.random.Generator, size: tuple[int, int, int]) -> Weights:
            count, n, m = size
            shares = rng.dirichlet(np.ones(n + m), count).astype(np.float32)
            return {"references": rows(rng, count, n), "query": rows(rng, m), "shares": shares}

        def aligned(first: Floats, second: Floats) -> list[Floats]:
            found = self.align(tensors({"first": first, "second": second}))
            return [tensor.numpy() for tensor in found.values()]

        def episode(rng: np.random.Generator, longest: int) -> Weights:
            drawn = packed(rng, rng.integers(MIN_FRAMES, longest, SIZE).tolist())
            embedding = self(**tensors(drawn.inputs)).detach().numpy()
            return drawn.inputs | align_episode(drawn, embedding, aligned)

        batches = [60, 333], [MIN_FRAMES], [101], [MAX_FRAMES], [90] * 16
        free = {
            "frames": [1],
            "paths": [0, 1],
            "members": [1],
            "references": [0, 1],
            "shares": [0, 1],
        }
        return {
            "encoder": GraphSource(self.embed, lambda *given: packed(*given).inputs, batches, free),
            "align": GraphSource(self.align, two, [(41, 157), (1, 8), (170, 9)]),
            "gaps": GraphSource(self.gaps, several, [(5, 41, 157), (1, 170, 1)], free),
            "gradient": GraphSource(self.step, episode, [60, MAX_FRAMES], free),
        }


class Episodes(Method):
    """One writer's episode in each step, differentiated along its alignments."""

    WARM_UP = 0.1
    encoder: StepEncoder

    def __init__(self, setup: Setup):
        super().__init__(setup)
        self._aligner = Aligner({name: setup.graph(name) for name in ("align", "gaps")})
        self._odds = odds_of(setup.writers)
        torch.set_num_threads(1)  # an episode is too small to share out

    def forward(self, number: int, rng: np.random.Generator) -> Tensor:
        index = int(rng.choice(len(self._odds), p=self._odds))
        episode = draw_episode(self._setup.spec, self._setup.writers, index, rng, round_up=True)
        embedding = self._encode(**episode.inputs)
        if embedding.is_cuda:
            return self.encoder.loss(embedding, **paired(episode, embedding.detach()))
        paths = align_episode(episode, embedding.detach().numpy(), self._aligner.align)
        return self.encoder.loss(embedding, **tensors(paths))

    def rate(self, step: int, steps: int) -> float:
        warm = min((step + 1) / steps / self.WARM_UP, 1)
        return warm * (0.5 + 0.5 * math.cos(math.pi * step / steps))


def odds_of(writers: Sequence[Writer]) -> Floats:
    """Each population brings its own pad, script and forgers, so each counts the same."""
    sizes = Counter(writer.population for writer in writers)
    odds = np.array([1 / max(sizes[writer.population], FULL_POPULATION) for writer in writers])
    shares: Floats = odds / odds.sum()
    return shares


def paired(episode: Packed, rows: Tensor) -> Tensors:
    """`align_episode` in a few large operations, so that a step never waits for the GPU."""
    spans, steps = episode.spans, episode.spans[REFERENCES].start
    inside = np.zeros((SIZE, len(rows)), np.float32)
    for number, span in enumerate(spans):
        inside[number, span] = 1
    sizes = inside.sum(axis=1)
    shares = np.triu(1 / (sizes[:REFERENCES, None] + sizes), 1)
    members, share = tensors({"members": inside, "shares": shares}, rows.device.type).values()
    own, products = members[:REFERENCES, :steps], rows[:steps] @ rows.T
    forth = (products + members.log()[:, None]).argmax(2).T
    back = (products + own.log()[:, :, None]).argmax(1)
    counts = torch.zeros_like(products).scatter(1, forth, 1)
    counts += torch.zeros_like(products).scatter(0, back, 1)
    return {"paths": counts * (own.T @ share @ members), "members": members}


def unit(rows: Tensor) -> Tensor:
    rows = rows.float()  # in half precision, rounding would outweigh a small cost
    return rows * torch.rsqrt((rows * rows).sum(1, keepdim=True) + 1e-12)


def squares_of(twice_products: Tensor, row_square: Tensor | float) -> Tensor:
    """The squared distances between rows of that squared length."""
    return 2 * row_square + COST_FLOOR - twice_products


def separation(genuine: Tensor, others: Tensor) -> Tensor:
    """The loss for distances that should lie below 0, and for those that should lie above."""
    ranking = _hinge(genuine.unsqueeze(-1) - others.unsqueeze(-2) + MARGIN)
    return ranking + (_hinge(genuine + MARGIN / 2) + _hinge(MARGIN / 2 - others)) / 2


def _hinge(excess: Tensor) -> Tensor:
    return torch.nn.functional.softplus(SHARPNESS * excess).mean()
