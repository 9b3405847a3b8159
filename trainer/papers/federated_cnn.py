"""The experiments of "1-D CNN-Based Online Signature Verification with Federated Learning"."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from msgspec import Struct
from msgspec.structs import replace

from edge_agent.guards.references import ADVISED_REFERENCES
from edge_agent.matchers.classifier import Classifier
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Model, Network
from edge_agent.signatures.kinds import Modality
from trainer.coordinator.settings import Settings
from trainer.coordinator.strategies.fedavgm import FedAvgM
from trainer.corpus.writers import CorpusError, Writer, by_corpus, modality_of
from trainer.evaluation.metrics import equal_error, most_references
from trainer.evaluation.trials import draw_trials, measure_gaps, richest_kind
from trainer.networks.description import new_encoder, recipe_for
from trainer.networks.paper_cnn import Classification, quickest_precision
from trainer.papers.agents import Agents
from trainer.papers.paper_split import PaperSplit, split_signatures
from trainer.papers.workspace import Budget, Workspace
from trainer.simulation.roles import deal
from trainer.training.checkpoint import Checkpoint, Run, has_checkpoint, load_checkpoint
from trainer.training.processes import join_processes
from trainer.training.train import train

RECIPE, TRAINING = recipe_for(Network.PAPER_CNN), Network.PAPER_CNN.traits.training
LOCAL_EPOCHS = (1, 5, 15, 25, 50)
RATIOS = (0, 0.05, 0.125, 0.25, 0.375, 0.5, 1)
AGENTS = (2, 5, 10, 20)
LEAST_WRITERS = 8
STAGES = 8  # the most times in a federation that its model is scored and saved


class Plan(Struct, frozen=True):
    budget: Budget
    epochs: int
    """Centrally, and for the model that a federation starts from."""
    our_epochs: int
    rounds: int
    seeds: int
    """For the paper's central run, and for our recipe."""
    other_seeds: int
    widths: tuple[int, ...]
    """Table I takes the first."""
    kernels: tuple[int, ...] = ()
    """With none, the paper's three sweeps are left out."""
    verifier_steps: int | None = None
    """None for the default recipe's."""


_WIDTHS = (RECIPE.width, 64, 256)
PLANS = {
    Budget.QUICK: Plan(Budget.QUICK, 2, 2, 1, 1, 1, (4,), (61,), 20),
    Budget.DEFAULT: Plan(Budget.DEFAULT, 200, 400, 200, 3, 1, _WIDTHS),
    Budget.FULL: Plan(Budget.FULL, 200, 400, 200, 10, 10, _WIDTHS, (11, 21, 31, 41, 51, 61, 71)),
}


class Central(Struct, frozen=True):
    """A model of the first `share` of the writers."""

    seed: int
    epochs: int
    width: int
    share: float = 1.0
    kernel: int = RECIPE.kernel
    network: Network = Network.PAPER_CNN

    @property
    def name(self) -> str:
        shape = f"{self.network}-width-{self.width}-kernel-{self.kernel}"
        return f"central-{self.share:g}-{shape}-epochs-{self.epochs}-seed-{self.seed}"


class Federated(Struct, frozen=True):
    """The last `share` of the writers are the agents' customers, and give the test."""

    start: Central
    share: float
    agents: int
    rounds: int
    epochs: int = TRAINING.epochs
    """In a round of the paper's recipe."""

    @property
    def name(self) -> str:
        return f"{self.agents}-agents-{self.share:g}-{self.epochs}x{self.rounds}-{self.start.name}"

    def settings(self, number: int = 1) -> Settings:
        """The coordinator's, in that round."""
        if self.start.network is Network.PAPER_CNN:
            training = replace(TRAINING, epochs=self.epochs, max_count=1_000_000)
            return Settings(training, peer_bounds=False)
        rate = 1.0 if number <= 0.75 * self.rounds else 0.1
        return Settings(self.start.network.traits.training, FedAvgM(momentum=0.9, server_rate=rate))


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
    round: int = 0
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
    """By sweep, as `experiments` names them, and then by setting."""
    verifier: list[Scores]
    verifier_on_strangers: list[float]


@dataclass(frozen=True)
class Lab:
    writers: Sequence[Writer]
    plan: Plan
    workspace: Workspace

    def split(self, seed: int) -> PaperSplit:
        return split_signatures(self.writers, seed)

    def trained(self, central: Central) -> Checkpoint:
        split = self.split(central.seed)
        writers = split.training[: max(split.share(central.share), 2)]
        batches = math.ceil(sum(len(w.genuine + w.forged) for w in writers) / Classification.BATCH)
        recipe = recipe_for(
            central.network,
            steps=central.epochs * batches,
            width=central.width,
            seed=central.seed,
            validation_share=0,
            kernel=central.kernel,
        )
        if central.share:
            return train(writers, recipe, self.workspace.folder / "models" / central.name)
        torch.manual_seed(central.seed)
        untrained = new_encoder(recipe.layout).arrays()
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
        first, every = split.share(1 - run.share), math.ceil(run.rounds / STAGES)
        tills, test = deal(split.training[first:], run.agents), split.test[first:]
        if has_checkpoint(folder):
            held = load_checkpoint(folder)
        else:
            start = self.trained(run.start)
            held = Checkpoint(replace(start.run, step=0), start.weights, {})
        model, moments, loss, stages = held.exported(gradient=False), held.state, None, []
        device = join_processes(Device.AUTO).device
        training = run.settings().training
        agents = cache(lambda: Agents(held.run.recipe.layout, tills, training, device))
        for number in range(run.rounds + 1):
            if number > held.run.step:
                rng = np.random.default_rng([run.start.seed, number])
                weights, moments, loss = agents().round(
                    model.weights, moments, run.settings(number), rng
                )
                model = model.with_weights(weights)
            if number % every and number < run.rounds:
                continue

            def stage(
                model: Model = model, number: int = number, loss: float | None = loss
            ) -> Stage:
                return Stage(_scores(model, test), number, loss)

            # The scores before the weights, so that no saved round lacks them.
            stages.append(self.workspace.kept(f"{run.name}/{number}", Stage, stage))
            if number > held.run.step:
                Checkpoint(replace(held.run, step=number), model.weights, moments).save(folder)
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


def _scores(model: Model, test: Sequence[Writer]) -> Scores:
    odds = Classifier(model).log_odds
    return Scores([odds(w.genuine).tolist() for w in test], [odds(w.forged).tolist() for w in test])


def experiments(plan: Plan, writers: int) -> dict[str, dict[str, list[Central | Federated]]]:
    """Each sweep's runs, by setting and seed. More agents than customers are left out."""
    paper = [Central(seed, plan.epochs, plan.widths[0]) for seed in range(plan.seeds)]
    ours = [replace(run, epochs=plan.our_epochs, network=Network.VELOCITY_CNN) for run in paper]
    fewer = paper[: plan.other_seeds]

    def fleet(
        runs: list[Central], start: float, share: float, agents: int, epochs: int = TRAINING.epochs
    ) -> list[Central | Federated]:
        starts = [replace(run, share=start) for run in runs]
        return [Federated(first, share, agents, plan.rounds, epochs) for first in starts]

    def fleets(
        runs: list[Central], start: float, sizes: Sequence[int]
    ) -> dict[str, list[Central | Federated]]:
        fitting = [agents for agents in sizes if agents <= writers // 2]
        return {f"{agents} agents": fleet(runs, start, 1 - start, agents) for agents in fitting}

    sweeps: dict[str, dict[str, list[Central | Federated]]] = {
        "table": {"central": [*paper], **fleets(fewer, 0.5, AGENTS)},
        "ours": {"central": [*ours], **fleets(ours, 0.5, AGENTS)},
        "more_customers": fleets(fewer, 0.25, AGENTS[:2]),
        "width": {str(n): [replace(run, width=n) for run in paper] for n in sorted(plan.widths)},
    }
    if plan.kernels:
        sweeps["kernel"] = {str(n): [replace(r, kernel=n) for r in fewer] for n in plan.kernels}
        sweeps["local_epochs"] = {str(n): fleet(fewer, 0.25, 0.75, 2, n) for n in LOCAL_EPOCHS}
        sweeps["ratio"] = {f"{100 * r:g}%": fleet(fewer, r / 2, 0.5, 2) for r in RATIOS}
    return sweeps


def reproduce(writers: Sequence[Writer], plan: Plan, workspace: Workspace) -> Results:
    if modality_of(writers) is not Modality.PEN or len(writers) < LEAST_WRITERS:
        raise CorpusError(f"this paper needs pen signatures by at least {LEAST_WRITERS} writers")
    lab, sweeps = Lab(writers, plan, workspace), experiments(plan, len(writers))
    lab.split(0)  # an unfit corpus is refused before it claims the folder
    workspace.claim(plan, writers)
    runs = list({r: r for s in sweeps.values() for seeds in s.values() for r in seeds})
    starts = list(dict.fromkeys(run.start for run in runs if isinstance(run, Federated)))
    workspace.each(lab.trained, starts, "starting models")
    done = dict(zip(runs, workspace.each(lab.stages, runs, "experiments"), strict=True))
    verifier = workspace.each(lab.verifier, range(plan.other_seeds), "the default verifier")
    return Results(
        plan,
        list(by_corpus(writers)),
        len(writers),
        any(writer.synthetic for writer in writers),
        str(quickest_precision(join_processes(Device.AUTO).device)).removeprefix("torch."),
        {
            name: {setting: [done[run] for run in seeds] for setting, seeds in sweep.items()}
            for name, sweep in sweeps.items()
        },
        [scores for scores, _ in verifier],
        [strangers for _, strangers in verifier],
    )
