"""demo."""

import logging
from pathlib import Path

from broker.support.console import print_table
from broker.support.files import write_atomically
from trainer.commands import options as o
from trainer.reports import pages
from trainer.simulation.demo import TILLS, show_group, show_round, show_verdicts


def demo(out: o.Out = Path("tillsign-demo")) -> None:
    """Verify synthetic signatures, pay at a second till, and run a three-till round."""
    logging.disable(logging.INFO)
    verdicts, drawn = show_verdicts(out)
    rows = [[name, v.decision, f"{v.score:.2f}", v.reasons[0]] for name, v in verdicts.items()]
    print_table(["signature", "decision", "score", "reason"], rows)

    print("\nTwo tills share their customers over MQTT, end-to-end encrypted...", flush=True)
    told, shared = show_group()
    print(told)

    print(f"\nA federated round: {TILLS} tills train a blank network over MQTT...", flush=True)
    report, plotted = show_round()
    print(
        f"{report.updates_received} updates; {report.rounds[0].note}. Error on other synthetic "
        f"writers: {report.eer_before:.1%} before, {report.eer_after:.1%} after."
    )
    write_atomically(out / "demo.html", pages.page("tillsign demo", *drawn, *shared, *plotted))
    print(f"\nIt is all drawn in {out / 'demo.html'}.")
