"""The first paper's table and figures."""

from collections.abc import Sequence
from statistics import median

import msgspec
import numpy as np

from trainer.evaluation.metrics import error_curves, resampled_eers
from trainer.papers.federated_cnn import Results, Runs, Scores
from trainer.reports.charts import Axis, plot
from trainer.reports.report import Report, Table

PAPER = {
    "central": (0.0333, 0.9625),
    "2 agents": (0.0542, 0.9521),
    "5 agents": (0.0583, 0.9417),
    "10 agents": (0.0563, 0.9406),
    "20 agents": (0.1063, 0.8813),
}
# A box plot as one line: each corner's side, and which of the five quantiles it lies at.
_BOX = np.array(
    [[0, 0, -1, -1, 1, -1, -1, 0, 0, 0, 1, 1, 0], [0, 1, 1, 2, 2, 2, 3, 3, 4, 3, 3, 1, 1]]
)
_CAPTIONS = {
    "table": "Table I",
    "ours": "Table I by our recipe",
    "more_customers": "Table I with a quarter of the writers for the start",
    "width": "Width",
    "kernel": "Kernel size",
    "local_epochs": "Local epochs",
    "ratio": "Initial data, as a share of the agents'",
}


def report(results: Results) -> Report:
    plan, table = results.plan, results.sweeps["table"]
    facts = msgspec.to_builtins(plan) | {
        "seeds": list(range(plan.seeds)),
        "other_seeds": list(range(plan.other_seeds)),
        "corpora": results.corpora,
        "writers": results.writers,
        "synthetic": results.synthetic,
        "precision": results.precision,
    }
    central = _last(table["central"])
    beyond = {
        "paper-cnn, EER with a threshold per writer": median(s.per_writer_eer for s in central),
        "paper-cnn, EER on writers it never saw": median(
            r[0].scores.eer for r in table["2 agents"]
        ),
        "paper-cnn, strangers' genuine signatures passed": median(s.passed for s in central),
        "default verifier, EER on the paper's split": median(s.eer for s in results.verifier),
        "default verifier, EER on strangers": median(results.verifier_on_strangers),
    }
    summaries = {
        name: {setting: _summary(runs) for setting, runs in sweep.items()}
        for name, sweep in results.sweeps.items()
    }
    tables = {f"{_CAPTIONS[name]}, %": _table(sweep) for name, sweep in results.sweeps.items()}
    tables["Beyond the paper, %"] = ["", ""], [[k, *_percents(v)] for k, v in beyond.items()]
    figures = {_CAPTIONS[name]: _sweep(sweep) for name, sweep in results.sweeps.items()}
    figures["Each writer's test scores, in the median central run"] = _writers(_median(central))
    title = "1-D CNN-based online signature verification with federated learning"
    return Report(title, facts, {**summaries, "paper": PAPER, "beyond": beyond}, tables, figures)


def _last(runs: Runs) -> list[Scores]:
    return [stages[-1].scores for stages in runs]


def _median(scores: Sequence[Scores]) -> Scores:
    return sorted(scores, key=lambda s: s.eer)[len(scores) // 2]


def _summary(runs: Runs) -> dict[str, object]:
    return {
        "eer": median(scores.eer for scores in _last(runs)),
        "accuracy": median(scores.accuracy for scores in _last(runs)),
        "rounds": [stage.round for stage in runs[0]],
        "eer_by_seed_and_round": [[stage.scores.eer for stage in stages] for stages in runs],
        "loss_by_seed_and_round": [[stage.loss for stage in stages[1:]] for stages in runs],
    }


def _table(sweep: dict[str, Runs]) -> Table:
    rows = []
    for setting, runs in sweep.items():
        eers, accuracies = zip(*((s.eer, s.accuracy) for s in _last(runs)), strict=True)
        ours = _percents(median(eers), median(accuracies), *PAPER.get(setting, ()))
        rows.append([setting, " ".join(_percents(*eers)), *ours])
    header = ["", "EER by seed", "median EER", "accuracy", "paper's EER", "paper's accuracy"]
    return header[: len(rows[0])], rows


def _sweep(sweep: dict[str, Runs]) -> str:
    """Boxes over the seeds or, with one seed, over resamples of the test writers."""
    several, boxes, rocs, losses = all(len(runs) > 1 for runs in sweep.values()), {}, {}, {}
    for index, (setting, runs) in enumerate(sweep.items()):
        middle = _median(_last(runs))
        genuine, forged = ([np.array(w) for w in part] for part in (middle.genuine, middle.forged))
        eers = [s.eer for s in _last(runs)] if several else resampled_eers(genuine, forged)
        levels = 100 * np.quantile(eers, [0.025, 0.25, 0.5, 0.75, 0.975])
        boxes[setting] = index + 0.3 * _BOX[0], levels[_BOX[1]]
        _, accepted, refused = error_curves(np.concatenate(genuine), np.concatenate(forged))
        rocs[setting] = accepted, 1 - refused
        if rounds := [stage.round for stage in runs[0][1:]]:
            loss = np.median(np.array([[s.loss for s in stages[1:]] for stages in runs]), axis=0)
            losses[setting] = rounds, np.log10(np.maximum(loss, 1e-12))
    settings = Axis("", ticks={-0.5: "", len(sweep) - 0.5: ""} | dict(enumerate(sweep)))
    drawn = plot(
        boxes, settings, Axis(f"EER over {'seeds' if several else 'resampled writers'}, %")
    )
    drawn += plot(rocs, Axis("forgeries accepted"), Axis("genuine accepted"))
    if losses:
        drawn += plot(losses, Axis("round", "d"), Axis("the agents' training loss, log 10"))
    return drawn


def _writers(scores: Scores) -> str:
    series = {
        label: (-np.concatenate(part), np.repeat(np.arange(len(part)), list(map(len, part))))
        for label, part in (("genuine", scores.genuine), ("forged", scores.forged))
    }
    return plot(series, Axis("log odds of genuine"), Axis("writer", "d"), dots=True)


def _percents(*values: float) -> list[str]:
    return [f"{100 * value:.2f}" for value in values]
