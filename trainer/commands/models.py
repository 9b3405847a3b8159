"""train, export and evaluate."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.support.console import Json, plain, print_table
from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.commands import options as till
from edge_agent.release.calibration import Calibration, Policy
from edge_agent.release.file import load_release, starter_path
from edge_agent.release.runtime import Device
from edge_agent.release.spec import Network
from edge_agent.signatures.kinds import Modality
from trainer.commands import options as o
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import Writer, hold_out, in_modality, modality_of, with_cards
from trainer.evaluation.calibrate import FEW_WRITERS, too_few
from trainer.evaluation.compare import compare as compare_models
from trainer.evaluation.evaluate import measure, summarise
from trainer.evaluation.report import report, write_scores
from trainer.reports.report import Report
from trainer.training.tuned import load_tuned


def train(
    corpus: o.Corpora,
    out: Annotated[Path | None, typer.Option(metavar="DIR", show_default="runs/NETWORK")] = None,
    augmentation: o.TunedFile = None,
    start: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A run or a release to start from.")
    ] = None,
    network: o.NetworkName = None,
    steps: o.Steps = None,
    learning_rate: o.PeakRate = None,
    width: o.Width = None,
    seed: o.RecipeSeed = None,
    validation_share: o.ValidationShare = None,
    batches: Annotated[
        int | None,
        typer.Option(help="For each step; torchrun rounds it up to a multiple of its processes."),
    ] = None,
    device: till.ComputeDevice = Device.AUTO,
) -> None:
    """Train an encoder. Repeat the command to resume it."""
    from trainer.networks.description import recipe_for
    from trainer.training.train import load_start, train

    first = load_start(start) if start else None
    tuned = load_tuned(augmentation) if augmentation else None
    writers = read_corpora(corpus, jobs=o.JOBS).writers
    network = network or (first.network if first else Network(modality_of(writers)))
    recipe = recipe_for(
        network,
        steps=steps,
        learning_rate=learning_rate,
        width=width,
        seed=seed,
        validation_share=validation_share,
        batches=batches,
    )
    out, writers = out or Path("runs", network), _for(network, writers)
    train(writers, recipe, out, paths=corpus, device=device, start=first, tuned=tuned)
    print(f"Trained. Curves: {out / 'curves.html'}. Next: tillsign-trainer export {out}")


def _for(network: Network, writers: list[Writer]) -> list[Writer]:
    return with_cards(in_modality(writers, network.modality))


def export(
    run: Annotated[Path, typer.Argument(help="The folder that train wrote.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="RUN/NETWORK.tillsign")
    ] = None,
    corpus: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Calibrate on these, not on the run's validation writers."
        ),
    ] = None,
    calibration: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Use calibration.json from the recipe's cross-validation."
        ),
    ] = None,
    augmentation: o.TunedFile = None,
    forgeries_accepted: till.ForgeriesAccepted = None,
    strangers_accepted: till.StrangersAccepted = None,
    genuine_rejected: till.GenuineRejected = None,
) -> None:
    """Calibrate a trained encoder, check it against torch, and write a release."""
    from trainer.training.checkpoint import load_checkpoint
    from trainer.training.release import export_release

    policy = Policy(**till.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected))
    checkpoint = load_checkpoint(run)
    tuned = load_tuned(augmentation) if augmentation else None
    recipe = checkpoint.run.recipe
    basis: list[Writer] | Calibration
    if calibration and corpus:
        raise TillsignError("give --corpus or --calibration, not both")
    if calibration:
        basis = _read_calibration(calibration)
    elif corpus:
        basis = read_corpora(corpus, jobs=o.JOBS).writers
    elif recipe.validation_share:
        writers = read_corpora([Path(path) for path in checkpoint.run.paths]).writers
        basis = hold_out(writers, recipe.validation_share, recipe.seed)[1]
    else:
        raise TillsignError("the run kept no validation writers; give --corpus or --calibration")
    if not isinstance(basis, Calibration):
        basis = _for(recipe.network, basis)
    release = export_release(checkpoint, basis, policy, tuned)
    out = out or run / f"{recipe.network}.tillsign"
    if recipe.network.modality is Modality.IMAGE:
        with suppress(TillsignError):  # a finder takes long to train, so a new matcher keeps it
            release = replace(release, finder=load_release(out).finder)
    release.save(out)
    fitted = release.manifest.calibration
    print(f"Wrote {release.name} to {out}, calibrated on {fitted.writers} writers.")
    if not fitted.forgeries_measured:
        print("They have no real forgeries: that rate is unmeasured, and accept is conservative.")
    elif fitted.writers < FEW_WRITERS if isinstance(basis, Calibration) else too_few(basis):
        print(
            f"warning: with forgeries of fewer than {FEW_WRITERS} people, accept is set by a "
            "confidence bound, so more genuine signatures need a review. More people widen it."
        )


def _read_calibration(path: Path) -> Calibration:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Calibration)
    except msgspec.DecodeError as error:
        raise TillsignError(f"{path} is not a calibration: {error}") from error


def evaluate(
    corpus: o.Corpora,
    model: Annotated[
        Path | None, typer.Option(help="The release to score.", show_default="the starter")
    ] = None,
    compare: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Another release, to score on the same signatures."),
    ] = None,
    cross_validate: Annotated[
        bool, typer.Option("--cross-validate", help="Train and score the recipe on four folds.")
    ] = False,
    out: o.Out = Path("runs/evaluation"),
    allow_seen: Annotated[
        bool, typer.Option("--allow-seen", help="Score writers that the release saw, and say so.")
    ] = False,
    network: o.NetworkName = None,
    steps: o.Steps = None,
    learning_rate: o.PeakRate = None,
    width: o.Width = None,
    seed: o.RecipeSeed = None,
    validation_share: o.ValidationShare = None,
    forgeries_accepted: till.ForgeriesAccepted = None,
    strangers_accepted: till.StrangersAccepted = None,
    genuine_rejected: till.GenuineRejected = None,
    jobs: o.Jobs = o.JOBS,
    device: till.ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Measure error rates, and write results.json, scores.csv and report.html."""
    from trainer.evaluation.baseline import PlainDtw

    if cross_validate and model:
        raise TillsignError("give --model or --cross-validate, not both")
    settings = {
        "steps": steps,
        "learning_rate": learning_rate,
        "width": width,
        "seed": seed,
        "validation_share": validation_share,
    }
    if cross_validate and allow_seen:
        raise TillsignError("--allow-seen is for a release: each fold is always unseen")
    if not cross_validate and (given := [n for n, v in settings.items() if v is not None]):
        raise TillsignError(f"--{given[0].replace('_', '-')} is for training: add --cross-validate")
    rates = till.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    release, other = (load_release(path) if path else None for path in (model, compare))
    read = read_corpora(corpus, jobs=jobs)
    held = release.model.spec.network if release else None
    network = network or held or Network(modality_of(read.writers))
    writers = _for(network, read.writers)
    facts: dict[str, object] = {"duplicates": read.duplicates, "unusable": len(read.unusable)}
    theirs = []
    if other:  # first, so that its refusal does not follow hours of training
        if other.model.spec.modality is not network.modality:
            raise TillsignError(f"--compare needs another {network.modality} model")
        theirs = [measure(other, writers, device, None, allow_seen, jobs).at(rates)]
        facts["compared_with"] = other.name
    if not cross_validate:
        release = release or load_release(starter_path(network.modality))
        if (held := release.model.spec.network) is not network:
            raise TillsignError(f"the release holds the {held} network, not {network}; see --model")
        parts = [measure(release, writers, device, PlainDtw(), allow_seen, jobs)]
        facts |= {"model": release.name, "writers_unseen": not allow_seen}
    else:
        from trainer.networks.description import recipe_for
        from trainer.training.cross_validate import cross_validate as run_folds

        recipe = recipe_for(network, **settings)
        parts, calibration = run_folds(writers, recipe, out, device, PlainDtw(), jobs)
        write_atomically(out / "calibration.json", msgspec.json.encode(calibration))
        facts |= {"recipe": msgspec.to_builtins(recipe), "writers_unseen": True}
    facts["synthetic"] = synthetic = all(writer.synthetic for writer in read.writers)
    caution = "These writers are synthetic or may have been seen: this is not an accuracy figure."
    parts = [part.at(rates) for part in parts]
    facts["policy"] = msgspec.to_builtins(parts[0].manifest.policy)
    scored, others = summarise(parts, jobs), summarise(theirs, jobs)
    write_scores(scored, out / "scores.csv")
    if other:
        write_scores(others, out / "scores-compared.csv")
    found = report(scored, facts, compare_models(scored, others))
    show(found, out, json, caution * (allow_seen or synthetic))


def show(report: Report, out: Path, json: bool, caution: str) -> None:
    report.write(out, caution)
    if json:
        print(report.as_json().decode())
        return
    for caption, table in report.tables.items():
        print(f"\n{caption}")
        print_table(*table)
    notes = [plain(note) for note in (*report.findings, caution) if note]
    print("", *notes, f"Report: {out / 'report.html'}", sep="\n")
