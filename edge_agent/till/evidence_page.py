"""What a person reads on an evidence page. It shows the ink, but not its timing or pressure."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from html import escape

from edge_agent.release.calibration import Decision
from edge_agent.store import codec
from edge_agent.store.receipt import Receipt
from edge_agent.store.receipts import Filed
from edge_agent.till.drawing import svg

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Signature evidence</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2330; max-width: 46rem; margin: 2rem auto;
  padding: 0 1rem }
section { break-inside: avoid }
th, td { padding: .2rem 1rem .2rem 0; text-align: left; vertical-align: top }
th { font-weight: 400; color: #525b6b; width: 10rem }
td { overflow-wrap: anywhere }
svg { width: 100%; height: 10rem; border: 1px solid #d8dde6; border-radius: .5rem }
</style>
<h1>Signature evidence</h1>
"""
_CHECKING = """<h2>Checking this page</h2>
<p>The till signed each receipt when it decided, and then this whole file. To prove that nothing
in it has changed, run <code>tillsign evidence --check FILE --trust FINGERPRINT</code>. Get the
fingerprint from the merchant, not from this page.</p>
"""
_DECISIONS = {
    Decision.ACCEPT: "Accepted",
    Decision.REVIEW: "Sent to staff for review",
    Decision.REJECT: "Rejected",
}


def render(found: Sequence[Filed], till: str | None, fingerprint: str) -> str:
    customer = next((filed.personal.customer for filed in found if filed.personal), "Erased")
    facts = {
        "Transaction": found[-1].signed.receipt.transaction,
        "Customer": customer,
        "Till": till or "In no fleet",
        "Fingerprint": fingerprint,
    }
    tries = (_try(filed, f"Try {at} of {len(found)}") for at, filed in enumerate(found, 1))
    return _HEAD + _table(facts) + "".join(tries) + _CHECKING


def _try(filed: Filed, title: str) -> str:
    receipt, personal = filed.signed.receipt, filed.personal
    if personal and personal.capture_hash == receipt.capture_hash:
        ink = svg(codec.load_capture(personal.capture))
    else:
        ink = "<p>The signature is no longer kept: it was erased, or its record is damaged.</p>"
    heading = f"<h2>{title}: {_DECISIONS[receipt.decision]}</h2>"
    return f"<section>{heading}\n{ink}\n{_table(_facts(receipt))}</section>\n"


def _facts(receipt: Receipt) -> dict[str, str]:
    answers = (
        f"{'genuine' if answer.genuine else 'forged'}, by {answer.actor} at {_time(answer.time)}"
        for answer in receipt.answers
    )
    return {
        "Time, by the till": _time(receipt.time),
        "Reasons": "; ".join(receipt.reasons),
        "Staff's answer": "; then ".join(answers) or "none",
        "Score": f"{receipt.score:.3f}, from 0 to 1; it is not a probability",
        "Policy": f"accept at most {100 * receipt.policy.forgeries_accepted:g}% of skilled "
        f"forgeries and {100 * receipt.policy.strangers_accepted:g}% of other people's signatures; "
        f"reject at most {100 * receipt.policy.genuine_rejected:g}% of genuine ones",
        "Model": receipt.model,
        "Asked by": receipt.actor,
        "Capture's SHA-256": receipt.capture_hash,
        "Receipt": receipt.serial,
    }


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _table(facts: Mapping[str, str]) -> str:
    rows = (f"<tr><th>{escape(name)}<td>{escape(value)}\n" for name, value in facts.items())
    return f"<table>\n{''.join(rows)}</table>\n"
