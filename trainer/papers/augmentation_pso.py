"""The experiments of "Intrapersonal Parameter Optimization for Offline Handwritten Signature
Augmentation": SigNet-F and an SVM for each writer, with and without synthetic references."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge_agent.arrays import Pixels
from edge_agent.augment.augmenters import Augmentation, AugmenterName, Ranges, augmenter_of
from edge_agent.features.image.canvas import normalise
from edge_agent.matchers.svm import SvmMatcher
from edge_agent.release.file import Release, load_release
from edge_agent.release.spec import Model, Network
from edge_agent.signatures.image import PAPER, ImageSignature
from edge_agent.signatures.kinds import Kind, Modality
from trainer.corpus.writers import CorpusError, Writer, by_corpus, hold_out, in_modality
from trainer.evaluation.metrics import Estimate, per_writer_eer, pooled_eer
from trainer.evaluation.trials import Gaps, draw_trials, measure_gaps
from trainer.networks.description import recipe_for
from trainer.papers.workspace import Budget, Workspace
from trainer.training.release import export_release
from trainer.training.train import train
from trainer.tuning.search import Search
from trainer.tuning.tune import tune

RECIPE, SEARCH = recipe_for(Network.SIGNET), Search(AugmenterName.DUPLICATOR)
REFERENCES = (1, 2, 3)
LEAST_WRITERS = 4


class Plan(Struct, frozen=True):
    budget: Budget
    seeds: int
    steps: int
    width: int
    particles: int
    iterations: int
    samples: tuple[int, ...]
    """Synthetic ones for each reference."""


_SWARM = SEARCH.particles, SEARCH.iterations
PLANS = {
    Budget.QUICK: Plan(Budget.QUICK, 1, 10, 4, 2, 1, (1, 2)),
    Budget.DEFAULT: Plan(Budget.DEFAULT, 1, RECIPE.steps, RECIPE.width, *_SWARM, (1, 4, 16)),
    Budget.FULL: Plan(Budget.FULL, 3, 20_000, 96, *_SWARM, tuple(range(1, 23))),
}


class GreySvm(SvmMatcher):
    """The paper keeps the ink's greys. In CEDAR they tell the forgeries' scans apart."""

    @staticmethod
    def picture(signature: ImageSignature) -> Pixels:
        return normalise(np.pad(signature.ink.pixels(), 1, constant_values=PAPER))


INKS = {"two-level": SvmMatcher, "grey": GreySvm}


class Result(Struct, frozen=True):
    corpus: str
    ink: str
    scenario: str
    references: int
    samples: int
    seed: int
    eer: Estimate
    per_writer_eer: float


class Results(Struct, frozen=True):
    plan: Plan
    tuned_on: list[str]
    tested_on: list[str]
    synthetic: bool
    ranges: list[dict[str, Ranges]]
    """For each seed, by scenario."""
    results: list[Result]


def divide(writers: Sequence[Writer]) -> tuple[list[Writer], list[Writer]]:
    """Those who train and tune, and those who test: BHSig260 and the rest, or else the first
    corpus and the rest, or else a single corpus's odd and even writers."""
    source = [writer for writer in writers if writer.population.startswith("bhsig260")]
    if len(source) in (0, len(writers)):
        source = [writer for writer in writers if writer.population == writers[0].population]
    if len(source) == len(writers):
        source = [writer for writer in writers if writer.number % 2]
    test = [writer for writer in writers if writer not in source and writer.forged]
    if len(source) < LEAST_WRITERS or not test or min(len(w.genuine) for w in test) <= 3:
        raise CorpusError(
            f"this paper needs {LEAST_WRITERS} writers to tune on, and others with forgeries "
            "and 4 genuine signatures to test on"
        )
    return source, test


def reproduce(writers: Sequence[Writer], plan: Plan, workspace: Workspace) -> Results:
    source, test = divide(in_modality(writers, Modality.IMAGE))
    workspace.claim(plan, writers)
    ranges, results = [], []
    for seed in range(plan.seeds):
        release, validation = _network(source, plan, seed, workspace)
        scenarios = _scenarios(release, validation, plan, seed, workspace)
        ranges.append({name: chosen.ranges for name, chosen in scenarios.items() if chosen})
        cases = [
            (members, ink, name, release.model.with_augmentation(augmentation))
            for members in by_corpus(test).values()
            for name, augmentation in scenarios.items()
            for ink in INKS
        ]
        for part in workspace.each(partial(_test, plan, seed, workspace), cases, "scenarios"):
            results += part
    synthetic = any(writer.synthetic for writer in test)
    return Results(plan, list(by_corpus(source)), list(by_corpus(test)), synthetic, ranges, results)


def _network(
    source: Sequence[Writer], plan: Plan, seed: int, workspace: Workspace
) -> tuple[Release, list[Writer]]:
    recipe = replace(RECIPE, steps=plan.steps, width=plan.width, seed=seed)
    validation = hold_out(source, recipe.validation_share, seed)[1]
    if not (path := workspace.folder / f"seed-{seed}" / "signet.tillsign").exists():
        export_release(train(source, recipe, path.parent), validation).save(path)
    return load_release(path), validation


def _scenarios(
    release: Release, writers: Sequence[Writer], plan: Plan, seed: int, workspace: Workspace
) -> dict[str, Augmentation | None]:
    most, duplicator = max(plan.samples), AugmenterName.DUPLICATOR
    scenarios = {
        "none": None,
        "default duplicator": Augmentation(
            duplicator, augmenter_of(duplicator).DEFAULTS, False, most
        ),
    }
    for name in (duplicator, AugmenterName.FILTER):
        search = Search(name, particles=plan.particles, iterations=plan.iterations, seed=seed)
        out = workspace.folder / f"seed-{seed}" / name
        tuned = tune(release, writers, search, out, workspace.jobs).tuned
        scenarios[f"tuned {name}"] = Augmentation(name, tuned.ranges, False, most)
    return scenarios


def _test(
    plan: Plan, seed: int, workspace: Workspace, case: tuple[list[Writer], str, str, Model]
) -> list[Result]:
    writers, ink, scenario, model = case

    def measure() -> list[Result]:
        gaps, results = list(measure_gaps(INKS[ink](model), writers, Kind.IMAGE, 0)), []
        for samples in plan.samples if model.spec.augmentation else (0,):
            fewer = _with_samples(gaps, model, samples)
            for references in REFERENCES:
                trials = draw_trials(fewer, references)
                eer = pooled_eer([t.genuine for t in trials], [t.forged for t in trials])
                setting = writers[0].corpus, ink, scenario, references, samples, seed
                results.append(Result(*setting, eer, per_writer_eer(trials)))
        return results

    name = f"{writers[0].corpus}/{scenario}-{ink}-seed-{seed}"
    return workspace.kept(name, list[Result], measure)


def _with_samples(gaps: list[Gaps], model: Model, samples: int) -> list[Gaps]:
    """The same embeddings, of which an SVM takes only the first synthetic ones."""
    if not (augmentation := model.spec.augmentation):
        return gaps
    matcher = SvmMatcher(model.with_augmentation(replace(augmentation, duplicates=samples)))
    return [
        dataclasses.replace(table, embedded=dataclasses.replace(table.embedded, matcher=matcher))
        for table in gaps
        if table.embedded
    ]
