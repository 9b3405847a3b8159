"""finder train and finder export."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.support import console
from broker.support.errors import TillsignError
from edge_agent.commands import options as till
from edge_agent.release.file import FinderCard, FinderModel, Provenance, load_release, starter_path
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from trainer.commands import options as o
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import FOLDS, grouped, hashes_of

app = console.new_app("Train the networks that find a signature on paperwork.")

_Fonts = Annotated[list[Path], typer.Option(metavar="PATH", help="Files or folders. Repeatable.")]


@app.command()
def train(
    corpus: o.Corpora,
    fonts: _Fonts,
    hand_fonts: _Fonts,
    pages: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Scans in pages/, and signatures.csv.")
    ] = None,
    out: o.Out = Path("runs/finder"),
    start: Annotated[Path | None, typer.Option(metavar="DIR", help="A run to go on from.")] = None,
    leave_out: Annotated[
        int | None, typer.Option(min=0, max=FOLDS - 1, help="A fold of writers and pages.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Optimiser steps.")] = 12_000,
    batch: Annotated[int, typer.Option(min=2, help="Pictures for each network.")] = 32,
    learning_rate: o.LearningRate = 4e-3,
    seed: o.Seed = 0,
    jobs: o.Jobs = o.JOBS,
    device: till.ComputeDevice = Device.AUTO,
) -> None:
    """Train on the corpora's ink, laid over made-up paperwork and over real pages."""
    from trainer.finder.networks import new_networks
    from trainer.finder.run import load_run, save_run
    from trainer.finder.train import Recipe, train_finder
    from trainer.paperwork.supplies import Supplies, find_fonts, inks_of, read_scans
    from trainer.training.processes import join_processes

    printed, written = find_fonts(fonts), find_fonts(hand_fonts)
    if not (printed and written):
        raise TillsignError("--fonts and --hand-fonts must each lead to a .ttf or .otf file")
    recipe = Recipe(steps, batch, learning_rate=learning_rate, seed=seed)
    where = join_processes(device).device
    networks, before = load_run(start) if start else (new_networks(recipe.seed), None)
    writers = [w for w in read_corpora(corpus, jobs=jobs).writers if w.fold != leave_out]
    if not writers:
        raise TillsignError(f"every writer is in fold {leave_out}, so none is left to train on")
    scans = read_scans(pages, [f for f in range(FOLDS) if f != leave_out]) if pages else []
    inks = [inks_of(some) for some in grouped(writers, lambda w: w.population).values()]
    corpora = {writer.corpus for writer in writers} | ({pages.stem} if pages else set())
    card = FinderCard(
        Provenance(sorted(corpora), msgspec.to_builtins(recipe), sorted(hashes_of(writers)), []),
        [scan.name for scan in scans],
        [font.name for font in (*printed, *written)],
    ).after(before)
    supplies = Supplies(inks, printed, written, scans)
    train_finder(networks, supplies, recipe, where, jobs, lambda _: save_run(out, networks, card))
    print(f"Trained. Next: tillsign-trainer finder export {out}")


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="The folder that finder train wrote.")],
    model: Annotated[
        Path | None, typer.Option(help="The image release.", show_default="the starter")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", show_default="RUN/image.tillsign")
    ] = None,
) -> None:
    """Write a copy of an image release that carries this finder."""
    from trainer.finder.export import graph_of
    from trainer.finder.run import load_run

    release = load_release(model or starter_path(Modality.IMAGE))
    if release.model.spec.modality is not Modality.IMAGE:
        raise TillsignError(f"{model} is not an image model")
    networks, card = load_run(run)
    finder = FinderModel({name: graph_of(network) for name, network in networks.items()}, card)
    (release := replace(release, finder=finder)).save(out := out or run / "image.tillsign")
    print(f"Wrote {release.name}, with {finder.name}, to {out}.")
