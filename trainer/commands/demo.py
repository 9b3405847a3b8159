"""demo."""

from pathlib import Path

from broker.console import print_table
from trainer.commands import options as o
from trainer.demo import run_demo


def demo(out: o.Out = Path("tillsign-demo")) -> None:
    """Enrol a synthetic customer, and verify them, an imitator and a stranger."""
    verdicts = run_demo(out)
    rows = [[name, v.decision, f"{v.score:.2f}", v.reasons[0]] for name, v in verdicts.items()]
    print_table(["signature", "decision", "score", "reason"], rows)
    print(f"\nThe signatures are drawn in {out / 'demo.html'}.")
