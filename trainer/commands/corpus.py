"""corpus summary, corpus download and corpus synthetic."""

from pathlib import Path
from typing import Annotated

import typer

from broker.support.console import Json, new_app, plain, print_json, print_table
from edge_agent.signatures.kinds import Modality
from trainer.commands import options as o
from trainer.corpus.download import PUBLISHER, download_svc2004
from trainer.corpus.read import read_corpora
from trainer.corpus.styles import Style
from trainer.corpus.synthetic import UNTUNED, load_tuned_writers, save_corpus, synthetic_writers
from trainer.corpus.writers import by_corpus, in_modality
from trainer.evaluation.trials import richest_kind

app = new_app("Summarise, download or synthesise a corpus.")


@app.command()
def summary(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Folders or zips.")],
    json: Json = False,
) -> None:
    """Count the writers and signatures, and list what cannot be used."""
    corpus = read_corpora(paths, jobs=o.JOBS)
    rows = [
        {
            "corpus": name,
            "writers": len(writers),
            "genuine": sum(len(writer.genuine) for writer in writers),
            "forged": sum(len(writer.forged) for writer in writers),
            "kind": richest_kind(writers),
        }
        for name, writers in by_corpus(corpus.writers).items()
    ]
    if json:
        print_json({"corpora": rows, "duplicates": corpus.duplicates, "unusable": corpus.unusable})
        return
    print_table(list(rows[0]), [[str(value) for value in row.values()] for row in rows])
    print(f"duplicates removed: {corpus.duplicates}")
    for cause in corpus.unusable:
        print(f"left out: {plain(cause)}")


@app.command()
def download(
    out: o.Out = Path("data"),
    url: Annotated[str, typer.Option(help="Where Task1.zip and Task2.zip are.")] = PUBLISHER,
) -> None:
    """Fetch SVC2004, a research corpus with no commercial licence, and check it."""
    for path in download_svc2004(out, url):
        print(path)


@app.command()
def synthetic(
    out: o.Out,
    writers: Annotated[int, typer.Option(min=1)] = 40,
    genuine: Annotated[int, typer.Option(min=2, help="Signatures by each writer.")] = 20,
    forged: Annotated[int, typer.Option(min=0, help="Imitations of each writer.")] = 20,
    image: Annotated[bool, typer.Option("--image", help="Draw them as PNG files.")] = False,
    seed: o.Seed = 0,
    style: Annotated[
        Style | None, typer.Option(help="How they sign.", show_default="cursive, or mixed if tuned")
    ] = None,
    tuned: Annotated[
        Path | None, typer.Option(metavar="FILE", help="From tune --synthetic.")
    ] = None,
) -> None:
    """Write synthetic writers in the plain layout."""
    found = load_tuned_writers(tuned) if tuned else UNTUNED
    style = style or (Style.MIXED if tuned else Style.CURSIVE)
    made = synthetic_writers(writers, seed, genuine, forged, style, found)
    save_corpus(in_modality(made, Modality.IMAGE if image else Modality.PEN), out, found)
    print(f"Wrote {writers} writers to {out}.")
