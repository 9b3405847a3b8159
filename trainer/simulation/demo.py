"""Synthetic signatures at a till with the starter model, in a group, and in a small fleet."""

import tempfile
from pathlib import Path
from typing import Any

from broker.protocol.messages import Training
from broker.support.files import write_atomically
from edge_agent import Verdict, Verifier
from edge_agent.capture import plain_csv
from edge_agent.guards.references import ADVISED_REFERENCES
from trainer.coordinator.settings import Settings
from trainer.corpus.synthetic import synthetic_writer
from trainer.reports import pages
from trainer.simulation.group import pay_at_another_till
from trainer.simulation.roles import assign_roles
from trainer.simulation.scenario import Report, first_release, run_scenario, synthetic_fleet

TILLS = 3


def show_verdicts(out: Path) -> tuple[dict[str, Verdict], list[str]]:
    """The verdicts, and their part of the page. The signatures go to `out` as CSV files."""
    customer, stranger = synthetic_writer(1), synthetic_writer(2)
    references: list[Any] = customer.genuine[:ADVISED_REFERENCES]
    queries: dict[str, Any] = {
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
    return verdicts, [
        pages.tag("p", "All of these signatures are synthetic."),
        pages.tag("h2", "Enrolled"),
        *(pages.figure(signature, name) for name, signature in numbered.items()),
        pages.tag("h2", "Verified"),
        *(
            pages.figure(queries[name], f"{name}: {v.decision}, score {v.score:.2f}", v.decision)
            for name, v in verdicts.items()
        ),
    ]


def show_group() -> tuple[str, list[str]]:
    """What happened, in words and as a part of the page."""
    genuine = synthetic_writer(1).genuine
    verdict = pay_at_another_till(genuine[:ADVISED_REFERENCES], genuine[-1])
    told = (
        f"Enrolled at till-1, paid at till-2: {verdict.decision}, score {verdict.score:.2f}. "
        "Erased at till-2, and gone from till-1."
    )
    return told, [pages.tag("h2", "Two tills of one group"), pages.tag("p", told)]


def show_round() -> tuple[Report, list[str]]:
    """One round through a real broker. It starts untrained, so that one round shows."""
    roles = assign_roles(synthetic_fleet(TILLS, seed=0), TILLS)
    settings = Settings(Training(epochs=8), tills=TILLS, quorum=TILLS, interval=0, seed=0)
    start = first_release(roles.volunteers, epochs=0, seed=0)
    report = run_scenario(roles, start, settings, 1, forgeries=True)
    return report, [pages.tag("h2", f"A round with {TILLS} tills"), report.chart()]
