"""A synthetic customer, an imitator and a stranger at a till with the starter model."""

import tempfile
from pathlib import Path

from broker.files import write_atomically
from edge_agent import Verdict, Verifier
from edge_agent.capture import plain_csv
from edge_agent.enrolment import ADVISED_REFERENCES
from trainer import pages
from trainer.corpus.synthetic import synthetic_writer


def run_demo(out: Path) -> dict[str, Verdict]:
    """Write the signatures to `out` as CSV files, and draw them in demo.html."""
    customer, stranger = synthetic_writer(1), synthetic_writer(2)
    references = customer.genuine[:ADVISED_REFERENCES]
    queries = {
        "genuine": customer.genuine[-1],
        "imitation": customer.forged[0],
        "stranger": stranger.genuine[0],
    }
    with tempfile.TemporaryDirectory() as home, Verifier(home) as verifier:
        verifier.enrol("demo", references)
        verdicts = {name: verifier.verify("demo", query) for name, query in queries.items()}

    numbered = {f"reference-{number}": signature for number, signature in enumerate(references, 1)}
    for name, signature in (numbered | queries).items():
        write_atomically(out / f"{name}.csv", plain_csv.encode(signature))
    page = pages.page(
        "tillsign demo",
        pages.tag("p", "All of these signatures are synthetic."),
        pages.tag("h2", "Enrolled"),
        *(pages.figure(signature, name) for name, signature in numbered.items()),
        pages.tag("h2", "Verified"),
        *(
            pages.figure(queries[name], f"{name}: {v.decision}, score {v.score:.2f}", v.decision)
            for name, v in verdicts.items()
        ),
    )
    write_atomically(out / "demo.html", page)
    return verdicts
