"""The experiments of "Intrapersonal Parameter Optimization for Offline Handwritten Signature
Augmentation": SigNet-F and an SVM for each writer, with and without synthetic references."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from itertools import chain, combinations, product
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge_agent.arrays import Floats
from edge_agent.augment.augmenters import Augmentation, AugmenterName, Ranges, augmenter_of
from edge_agent.matchers.svm import SvmMatcher
from edge_agent.release.file import load_release
from edge_agent.release.spec import Network
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.signature import Signature
from trainer.corpus.writers import CorpusError, Writer, by_corpus, hold_out, in_modality
from trainer.evaluation.metrics import equal_error
from trainer.evaluation.trials import RANDOM_QUERIES
from trainer.networks.description import recipe_for
from trainer.papers.workspace import Budget, Workspace
from trainer.training.release import export_release
from trainer.training.train import train
from trainer.tuning.search import Objective, Search
from trainer.tuning.tune import tune

RECIPE, DUPLICATOR = recipe_for(Network.SIGNET), AugmenterName.DUPLICATOR
REFERENCES = (1, 2, 3)
LEAST_WRITERS = 4
VALIDATION_SHARE = 0.1


class Plan(Struct, frozen=True):
    budget: Budget
    seeds: int
    steps: int
    width: int
    search: Search
    """Its augmenter, objective and seed vary."""
    tuning_samples: int
    """For each reference, under the EER objective."""
    samples: tuple[int, ...]
    """For each reference, in the test."""
    pool: int = 3
    """Each seed draws this many of a writer's signatures, and tries every choice of references."""


_SHORT = Search(DUPLICATOR, writers=8, signatures=8, particles=6, iterations=6)
PLANS = {
    Budget.QUICK: Plan(
        Budget.QUICK, 1, 3, 4, replace(_SHORT, particles=2, iterations=1), 1, (1, 2)
    ),
    Budget.DEFAULT: Plan(Budget.DEFAULT, 3, RECIPE.steps, RECIPE.width, _SHORT, 4, (1, 4, 22)),
    Budget.FULL: Plan(Budget.FULL, 3, 20_000, 96, Search(DUPLICATOR), 16, (*range(1, 23),), 8),
}


class Result(Struct, frozen=True):
    corpus: str
    scenario: str
    references: int
    samples: int
    seed: int
    eer: float
    """With one threshold."""
    writer_eers: list[float]
    """Each with its own, as a mean over the choices of references."""


class Results(Struct, frozen=True):
    plan: Plan
    tuned_on: list[str]
    tested_on: list[str]
    synthetic: bool
    ranges: list[dict[str, Ranges]]
    """For each seed, by scenario."""
    results: list[Result]


class Seed(NamedTuple):
    ranges: dict[str, Ranges]
    results: list[Result]


Draws = list[tuple[Floats, Floats]]
"""A writer's genuine and forged queries' distances, for each choice of references."""


def divide(writers: Sequence[Writer]) -> tuple[list[Writer], list[Writer]]:
    """Those who train and tune, and those who test: CEDAR, or else the last corpus, or else a
    single corpus's even writers."""
    populations = [writer.population for writer in writers]
    tested = "cedar" if "cedar" in populations else populations[-1]
    source = [writer for writer in writers if writer.population != tested]
    source = source or [writer for writer in writers if writer.number % 2]
    test = [writer for writer in writers if writer not in source and writer.forged]
    if len(source) < LEAST_WRITERS or not test or min(len(w.genuine) for w in test) <= 3:
        raise CorpusError(
            f"this paper needs {LEAST_WRITERS} writers to tune on, and others with forgeries "
            "and 4 genuine signatures to test on"
        )
    return source, test


def reproduce(writers: Sequence[Writer], plan: Plan, workspace: Workspace) -> Results:
    source, test = divide([_in_black(writer) for writer in in_modality(writers, Modality.IMAGE)])
    workspace.claim(plan, writers)
    seeds = [
        workspace.kept(f"seed-{n}", Seed, partial(run_seed, source, test, plan, n, workspace))
        for n in range(plan.seeds)
    ]
    return Results(
        plan,
        list(by_corpus(source)),
        list(by_corpus(test)),
        any(writer.synthetic for writer in test),
        [ranges for ranges, _ in seeds],
        [result for _, results in seeds for result in results],
    )


def _in_black(writer: Writer) -> Writer:
    """CEDAR's greys give its forgeries away, so not even the Duplicator sees them."""

    def black(signature: Any) -> Signature:
        ink = dataclasses.replace(signature.ink, greys=bytes(len(signature.ink.greys)))
        return ImageSignature(ink)

    genuine, forged = ([black(s) for s in side] for side in (writer.genuine, writer.forged))
    return dataclasses.replace(writer, genuine=genuine, forged=forged)


def run_seed(
    source: Sequence[Writer], test: Sequence[Writer], plan: Plan, seed: int, workspace: Workspace
) -> Seed:
    """Train a network, tune each augmenter for it, and test every scenario."""
    folder, most = workspace.folder / f"seed-{seed}", max(plan.samples)
    recipe = replace(
        RECIPE, steps=plan.steps, width=plan.width, seed=seed, validation_share=VALIDATION_SHARE
    )
    validation = hold_out(source, recipe.validation_share, seed)[1]
    if not (path := folder / "signet.tillsign").exists():
        export_release(train(source, recipe, folder), validation).save(path)
    release = load_release(path)
    default = Augmentation(DUPLICATOR, augmenter_of(DUPLICATOR).DEFAULTS, duplicates=most)
    scenarios = {"none": None, "default duplicator": default}
    for name, objective in product((DUPLICATOR, AugmenterName.FILTER), Objective):
        count = plan.tuning_samples if objective is Objective.EER else None
        search = replace(
            plan.search, augmenter=name, objective=objective, duplicates=count, seed=seed
        )
        tuned = tune(release, validation, search, folder / name / objective, workspace.jobs).tuned
        scenarios[f"{name}, {objective}"] = Augmentation(name, tuned.ranges, duplicates=most)
    results = []
    for corpus, writers in by_corpus(test).items():
        measure = partial(_measure, SvmMatcher(release.model), scenarios, plan, seed)
        found = workspace.each(measure, writers, corpus)
        for case in found[0]:
            draws = [writer[case] for writer in found]
            own = [float(np.mean([equal_error(*draw)[0] for draw in writer])) for writer in draws]
            genuine, forged = map(np.concatenate, zip(*chain(*draws), strict=True))
            results.append(Result(corpus, *case, seed, equal_error(genuine, forged)[0], own))
    return Seed({name: one.ranges for name, one in scenarios.items() if one}, results)


def _measure(
    matcher: SvmMatcher,
    scenarios: dict[str, Augmentation | None],
    plan: Plan,
    seed: int,
    writer: Writer,
) -> dict[tuple[str, int, int], Draws]:
    """By scenario, references and samples. All have the same signatures, so errors pair up."""
    rng = np.random.default_rng([seed, writer.number])
    order, pool = rng.permutation(len(writer.genuine)), min(plan.pool, len(writer.genuine) - 1)
    drawn = [writer.genuine[index] for index in order[: pool + RANDOM_QUERIES]]
    rows, found = matcher.embed(drawn + writer.forged, Kind.IMAGE), {}
    for name, chosen in scenarios.items():
        filled = [[row] for row in rows[:pool]]
        if chosen:
            for reference, own in zip(drawn[:pool], filled, strict=True):
                copies = [reference] * chosen.duplicates, own * chosen.duplicates
                own += matcher.embed_duplicates(*copies, Kind.IMAGE, chosen, rng)
        for samples, count in product(plan.samples if chosen else (0,), REFERENCES):
            choices = combinations([own[: 1 + samples] for own in filled], count)
            both = (matcher.distances(matcher.fit(choice), rows[pool:]) for choice in choices)
            found[name, count, samples] = [
                (row[: len(drawn) - pool], row[len(drawn) - pool :]) for row in both
            ]
    return found
