"""reproduce federated-cnn, and reproduce augmentation-pso."""

from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, new_app
from broker.support.errors import TillsignError
from trainer.commands import options as o
from trainer.commands.models import show
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import Writer
from trainer.papers.workspace import Budget, Workspace
from trainer.reports.report import Report

app = new_app("Run a paper's experiments. Repeat the command to resume.")

Quick = Annotated[bool, typer.Option("--quick", help="Check the set-up, in under a minute.")]
Full = Annotated[bool, typer.Option("--full", help="The paper's budget, which takes days.")]
QUICK_WRITERS = 8  # of each corpus


@app.command()
def federated_cnn(
    corpus: o.Corpora,
    out: o.Out = Path("runs/federated-cnn"),
    quick: Quick = False,
    full: Full = False,
    jobs: o.Jobs = o.JOBS,
    json: Json = False,
) -> None:
    """A 1-D CNN, centrally and federated (arXiv 2406.06597). Give both SVC2004 tasks."""
    from trainer.papers.federated_cnn import PLANS, reproduce
    from trainer.papers.federated_cnn_report import report

    writers, budget, workspace = _set_up(corpus, out, quick, full, jobs)
    _show(report(reproduce(writers, PLANS[budget], workspace)), out, json)


@app.command()
def augmentation_pso(
    corpus: o.Corpora,
    out: o.Out = Path("runs/augmentation-pso"),
    quick: Quick = False,
    full: Full = False,
    jobs: o.Jobs = o.JOBS,
    json: Json = False,
) -> None:
    """Swarm-tuned augmentation (arXiv 2010.06663).

    CEDAR, or else the last corpus, is the test. The others train and tune.
    """
    from trainer.papers.augmentation_pso import PLANS, reproduce
    from trainer.papers.augmentation_pso_report import report

    writers, budget, workspace = _set_up(corpus, out, quick, full, jobs)
    _show(report(reproduce(writers, PLANS[budget], workspace)), out, json)


def _set_up(
    corpora: list[Path], out: Path, quick: bool, full: bool, jobs: int
) -> tuple[list[Writer], Budget, Workspace]:
    if quick and full:
        raise TillsignError("give --quick or --full, not both")
    if quick:  # starting more processes would take longer than the work
        return read_corpora(corpora, QUICK_WRITERS).writers, Budget.QUICK, Workspace(out, 1)
    budget = Budget.FULL if full else Budget.DEFAULT
    return read_corpora(corpora, jobs=jobs).writers, budget, Workspace(out, jobs)


def _show(report: Report, out: Path, json: bool) -> None:
    doubtful = bool(report.facts["budget"] == Budget.QUICK or report.facts["synthetic"])
    caution = "A quick run, or one on synthetic writers, checks the set-up and is no figure."
    show(report, out, json, caution * doubtful)
