"""The experiments of "1-D CNN-Based Online Signature Verification with Federated Learning"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from msgspec import Struct
from msgspec.structs import replace

from edge_agent.federation.task import local_update
from edge_agent.guards.references import ADVISED_REFERENCES
from edge_agent.learning.classifier import ClassifierLearner
from edge_agent.learning.episodes import Signer
from edge_agent.learning.fine_tune import Learner
from edge_agent.matchers.classifier import Classifier
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.spec import Model, Network
from edge_agent.signatures.kinds import Modality
from trainer.coordinator.aggregation import aggregate
from trainer.coordinator.settings import Settings
from trainer.corpus.writers import CorpusError, Writer, by_corpus, modality_of
from trainer.evaluation.metrics import equal_error, most_references
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import recipe_for
from trainer.networks.paper_cnn import Classification, PaperCnn, TorchStep, quickest_precision
from trainer.papers.paper_split import PaperSplit, deal_signatures, split_signatures
from trainer.papers.workspace import Budget, Workspace
from trainer.simulation.roles import deal
from trainer.training.checkpoint import Checkpoint, Run, has_checkpoint, load_checkpoint
from trainer.training.train import train

RECIPE, TRAINING = recipe_for(Network.PAPER_CNN), Network.PAPER_CNN.traits.training
LOCAL_EPOCHS = (1, 5, 15, 25, 50)
RATIOS = (0, 0.05, 0.125, 0.25, 0.375, 0.5, 1)
AGENTS = (2, 5, 10, 20)
RATE_FACTOR = 200  # to see whether a higher rate makes up for having few rounds
LEAST_WRITERS = 8


class Plan(Struct, frozen=True):
    budget: Budget
    epochs: int
    """Centrally, and for the model that a federation starts from."""
    central_seeds: int
    seeds: int
    """For everything else."""
    kernels: tuple[int, ...]
    kernel_epochs: int
    rounds: int
    """For Table I."""
    sweep_rounds: int
    verifier_steps: int | None = None
    """None for the default recipe's."""
    width: int = RECIPE.width


_KERNELS = (11, 21, 31, 41, 51, 61, 71)
PLANS = {
    Budget.QUICK: Plan(Budget.QUICK, 2, 1, 1, (11, 61), 2, 1, 1, 20, width=16),
    Budget.DEFAULT: Plan(Budget.DEFAULT, 200, 3, 1, _KERNELS, 20, 12, 3),
    Budget.FULL: Plan(Budget.FULL, 200, 10, 10, _KERNELS, 200, 200, 200),
}


class Central(Struct, frozen=True):
    """A model of the first `share` of the writers."""

    seed: int
    epochs: int
    share: float = 1.0
    kernel: int = RECIPE.kernel

    @property
    def name(self) -> str:
        return f"central-{self.share:g}-kernel-{self.kernel}-epochs-{self.epochs}-seed-{self.seed}"


class Federated(Struct, frozen=True):
    """The last `share` of the writers are the agents' customers, and give the test."""

    start: Central
    share: float
    agents: int
    epochs: int
    rounds: int
    rate_factor: int = 1
    """Times the paper's learning rate."""
    shuffled: bool = False
    """The agents are dealt signatures, not writers."""

    @property
    def name(self) -> str:
        schedule = f"{self.epochs}x{self.rounds}" + f"x{self.rate_factor}" * (self.rate_factor > 1)
        schedule += "-shuffled" * self.shuffled
        return f"{self.agents}-agents-{self.share:g}-{schedule}-{self.start.name}"


class Scores(Struct, frozen=True):
    """For each test writer. Higher is more likely a forgery."""

    genuine: list[list[float]]
    forged: list[list[float]]

    @property
    def eer(self) -> float:
        return equal_error(np.concatenate(self.genuine), np.concatenate(self.forged))[0]

    @property
    def per_writer_eer(self) -> float:
        """With each writer's threshold picked from their test labels."""
        pairs = zip(self.genuine, self.forged, strict=True)
        return float(np.mean([equal_error(*map(np.array, pair))[0] for pair in pairs]))

    @property
    def passed(self) -> float:
        """The share of genuine signatures that the classifier takes for genuine."""
        return float((np.concatenate(self.genuine) < 0).mean())

    @property
    def accuracy(self) -> float:
        right = [np.concatenate(self.genuine) < 0, np.concatenate(self.forged) >= 0]
        return float(np.concatenate(right).mean())


class Stage(Struct, frozen=True):
    """After a round, or before the first."""

    scores: Scores
    loss: float | None = None


Runs = list[list[Stage]]
"""For each seed. A central run has one stage."""


class Results(Struct, frozen=True):
    plan: Plan
    corpora: list[str]
    writers: int
    synthetic: bool
    precision: str
    sweeps: dict[str, dict[str, Runs]]
    """By sweep, as `_experiments` names them, and then by setting."""
    verifier: list[Scores]
    verifier_on_strangers: list[float]


@dataclass(frozen=True)
class _Lab:
    writers: Sequence[Writer]
    plan: Plan
    workspace: Workspace

    def split(self, seed: int) -> PaperSplit:
        return split_signatures(self.writers, seed)

    def trained(self, central: Central) -> Checkpoint:
        split = self.split(central.seed)
        writers = split.training[: max(split.share(central.share), 2)]
        batches = math.ceil(sum(len(w.genuine + w.forged) for w in writers) / Classification.BATCH)
        recipe = replace(
            RECIPE,
            steps=central.epochs * batches,
            width=self.plan.width,
            seed=central.seed,
            validation_share=0,
            kernel=central.kernel,
        )
        if central.share:
            return train(writers, recipe, self.workspace.folder / "models" / central.name)
        torch.manual_seed(central.seed)
        untrained = PaperCnn(recipe.width, recipe.kernel).arrays()
        return Checkpoint(Run(recipe, [], [], []), untrained, {})

    def stages(self, run: Central | Federated) -> list[Stage]:
        if isinstance(run, Federated):
            return self._federate(run)

        def test() -> Stage:
            model = self.trained(run).exported(gradient=False)
            return Stage(_scores(model, self.split(run.seed).test))

        return [self.workspace.kept(run.name, Stage, test)]

    def _federate(self, run: Federated) -> list[Stage]:
        split, folder = self.split(run.start.seed), self.workspace.folder / "models" / run.name
        first = split.share(1 - run.share)
        dealer = deal_signatures if run.shuffled else deal
        tills, test = dealer(split.training[first:], run.agents), split.test[first:]
        if has_checkpoint(folder):
            held = load_checkpoint(folder)
        else:
            start = self.trained(run.start)
            held = Checkpoint(replace(start.run, step=0), start.weights, {})
        model, network = held.exported(gradient=False), PaperCnn(self.plan.width, RECIPE.kernel)
        network.precision = quickest_precision("cpu")
        rate = run.rate_factor * TRAINING.learning_rate
        training = replace(TRAINING, epochs=run.epochs, learning_rate=rate, max_count=1_000_000)
        settings, stages = Settings(training, peer_bounds=False), []
        for number in range(run.rounds + 1):
            step = TorchStep(network)
            if number > held.run.step:
                rng = np.random.default_rng([run.start.seed, number])
                model = local_round(
                    model, ClassifierLearner(model, step=step), tills, settings, rng
                )

            def stage(model: Model = model, losses: list[float] = step.losses) -> Stage:
                return Stage(_scores(model, test), float(np.mean(losses)) if losses else None)

            # The scores before the weights, so that no saved round lacks them.
            stages.append(self.workspace.kept(f"{run.name}/{number}", Stage, stage))
            if number > held.run.step:
                Checkpoint(replace(held.run, step=number), model.weights, {}).save(folder)
        return stages

    def verifier(self, seed: int) -> tuple[Scores, float]:
        """The default recipe on the same split, and its EER on strangers."""

        def test() -> tuple[Scores, float]:
            split, steps = self.split(seed), self.plan.verifier_steps
            recipe = recipe_for(Network.PEN, steps=steps, seed=seed, validation_share=0)
            trained = train(split.training, recipe, self.workspace.folder / "models" / name)
            matcher = load_matcher(trained.exported(gradient=False))
            gaps = [
                table
                for members in by_corpus(split.enrolled()).values()
                for table in measure_gaps(matcher, members, richest_kind(members))
            ]
            trials = draw_trials(gaps, most_references(gaps, ADVISED_REFERENCES))
            scores = Scores(
                [t.genuine.tolist() for t in trials], [t.forged.tolist() for t in trials]
            )
            strangers = np.concatenate([t.strangers for t in trials])
            return scores, equal_error(np.concatenate(scores.genuine), strangers)[0]

        name = f"verifier-seed-{seed}"
        return self.workspace.kept(name, tuple[Scores, float], test)


def local_round(
    model: Model,
    learner: Learner,
    tills: Sequence[Sequence[Signer]],
    settings: Settings,
    rng: np.random.Generator,
) -> Model:
    """A round in one process: the tills' and the coordinator's own steps, with no broker."""
    updates = [local_update(learner, model, list(till), settings.training, rng) for till in tills]
    weights, _ = aggregate(
        model.weights, lambda: updates, len(tills), settings, {}, learner.trained
    )
    return model.with_weights(weights)


def _scores(model: Model, test: Sequence[Writer]) -> Scores:
    odds = Classifier(model).log_odds
    return Scores([odds(w.genuine).tolist() for w in test], [odds(w.forged).tolist() for w in test])


def _experiments(plan: Plan, writers: int) -> dict[str, dict[str, list[Central | Federated]]]:
    """Each sweep's runs, by setting and seed. More agents than customers are left out."""
    seeds, rounds = range(plan.seeds), plan.sweep_rounds

    def fleet(
        start: float, share: float, agents: int, epochs: int, rounds: int, **changes: int
    ) -> list[Central | Federated]:
        starts = [Central(seed, plan.epochs, start) for seed in seeds]
        return [replace(Federated(s, share, agents, epochs, rounds), **changes) for s in starts]

    table: dict[str, list[Central | Federated]] = {
        "central": [Central(seed, plan.epochs) for seed in range(plan.central_seeds)]
    }

    def fleets(sizes: Sequence[int], **changes: int) -> dict[str, list[Central | Federated]]:
        return {
            f"{agents} agents": fleet(0.5, 0.5, agents, TRAINING.epochs, plan.rounds, **changes)
            for agents in sizes
            if agents <= writers // 2
        }

    return {
        "table": table | fleets(AGENTS),
        "higher_rate": fleets(AGENTS[:2], rate_factor=RATE_FACTOR),
        "shuffled": fleets(AGENTS, rate_factor=RATE_FACTOR, shuffled=True),
        "kernel": {
            str(size): [Central(seed, plan.kernel_epochs, kernel=size) for seed in seeds]
            for size in plan.kernels
        },
        "local_epochs": {str(e): fleet(0.25, 0.75, 2, e, rounds) for e in LOCAL_EPOCHS},
        "ratio": {f"{100 * r:g}%": fleet(r / 2, 0.5, 2, TRAINING.epochs, rounds) for r in RATIOS},
    }


def reproduce(writers: Sequence[Writer], plan: Plan, workspace: Workspace) -> Results:
    if modality_of(writers) is not Modality.PEN or len(writers) < LEAST_WRITERS:
        raise CorpusError(f"this paper needs pen signatures by at least {LEAST_WRITERS} writers")
    lab, experiments = _Lab(writers, plan, workspace), _experiments(plan, len(writers))
    lab.split(0)  # an unfit corpus is refused before it claims the folder
    workspace.claim(plan, writers)
    runs = list({r: r for s in experiments.values() for seeds in s.values() for r in seeds})
    starts = list(dict.fromkeys(run.start for run in runs if isinstance(run, Federated)))
    workspace.each(lab.trained, starts, "starting models")
    done = dict(zip(runs, workspace.each(lab.stages, runs, "experiments"), strict=True))
    verifier = workspace.each(lab.verifier, range(plan.seeds), "the default verifier")
    return Results(
        plan,
        list(by_corpus(writers)),
        len(writers),
        any(writer.synthetic for writer in writers),
        str(quickest_precision("cpu")).removeprefix("torch."),
        {
            name: {setting: [done[run] for run in seeds] for setting, seeds in sweep.items()}
            for name, sweep in experiments.items()
        },
        [scores for scores, _ in verifier],
        [strangers for _, strangers in verifier],
    )
