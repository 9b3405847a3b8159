"""tune."""

from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, print_json, print_table
from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.augment.augmenters import AugmenterName
from edge_agent.release.file import load_release, starter_path
from trainer.commands import options as o
from trainer.corpus.read import read_corpora
from trainer.corpus.writers import modality_of
from trainer.tuning.search import Objective, Search

DEFAULT = Search(AugmenterName.PEN)


def tune(
    corpus: o.Corpora,
    model: Annotated[
        Path | None, typer.Option(help="Whose features judge.", show_default="the starter")
    ] = None,
    augmenter: Annotated[
        AugmenterName | None,
        typer.Option(help="It must suit the model.", show_default="by network"),
    ] = None,
    objective: Annotated[
        Objective, typer.Option(help="eer uses writers that the model never trained on.")
    ] = DEFAULT.objective,
    writers: Annotated[int, typer.Option(help="The most to draw.")] = DEFAULT.writers,
    signatures: Annotated[int, typer.Option(help="The most by a writer.")] = DEFAULT.signatures,
    duplicates: Annotated[
        int | None,
        typer.Option(min=1, max=32, help="For each signature.", show_default="by objective"),
    ] = None,
    particles: int = DEFAULT.particles,
    iterations: int = DEFAULT.iterations,
    seed: o.Seed = DEFAULT.seed,
    jobs: o.Jobs = o.JOBS,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", show_default="runs/tune-AUGMENTER")
    ] = None,
    json: Json = False,
) -> None:
    """Tune an augmenter with a particle swarm. Repeat the command to resume it."""
    from trainer.tuning.report import ranges_table, report
    from trainer.tuning.tune import tune

    release = load_release(model) if model else None
    everyone = read_corpora(corpus, jobs=o.JOBS).writers
    release = release or load_release(starter_path(modality_of(everyone)))
    if not (suited := (network := release.model.spec.network).traits.augmenters):
        raise TillsignError(f"no augmenter suits the {network} network")
    augmenter = augmenter or AugmenterName(suited[0])
    search = Search(
        augmenter,
        objective,
        writers=writers,
        signatures=signatures,
        duplicates=duplicates,
        particles=particles,
        iterations=iterations,
        seed=seed,
    )
    out = out or Path("runs", f"tune-{augmenter}")
    outcome = tune(release, everyone, search, out, jobs)
    write_atomically(out / "tuning.html", report(outcome, objective))
    cost = float(outcome.swarm.costs.min(axis=(0, 2)).mean())
    if json:
        print_json({"augmenter": augmenter, "ranges": outcome.tuned.ranges, objective: cost})
        return
    print_table(*ranges_table(outcome.tuned))
    print(f"\nBest {objective}: {cost:.4f}. Report: {out / 'tuning.html'}")
    print(f"Next: train or export with --augmentation {out / 'tuned.json'}")
