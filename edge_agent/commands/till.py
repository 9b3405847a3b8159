"""customers, consent, erase and status."""

from collections import Counter
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Annotated

import msgspec
import typer

from broker.console import Json, plain, print_json, print_table
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.model.calibration import Decision
from edge_agent.model.release import STARTER
from edge_agent.model.runtime import Device
from edge_agent.verifier import Verifier


def customers(home: o.Home = None, json: Json = False) -> None:
    """List the enrolled customers, with their recent verdicts."""
    rows = []
    with Verifier(home) as verifier:
        for enrolment in verifier.customers:
            record = enrolment.record
            counts = Counter(verifier.customers.decisions(enrolment))
            verdicts = {decision: counts[decision] for decision in Decision}
            if json:
                facts = {"allow_training": enrolment.allows_training, "verdicts": verdicts}
                print_json(msgspec.to_builtins(record) | facts)
                continue
            day = datetime.fromtimestamp(record.enrolled_at, UTC).date()
            training = "yes" if enrolment.allows_training else "no"
            cells = record.customer, record.references, record.kind, day, training
            rows.append([str(cell) for cell in (*cells, *verdicts.values())])
    if not json:
        print_table(["customer", "references", "kind", "enrolled", "training", *Decision], rows)


def consent(
    customer: o.CustomerId,
    allowed: Annotated[bool, typer.Option("--allow-training/--withdraw-training")],
    home: o.Home = None,
) -> None:
    """Record that a customer agrees to training, or no longer does."""
    with Verifier(home) as verifier:
        verifier.set_training_consent(customer, allowed)
    print(f"{customer} {'takes' if allowed else 'takes no'} part in training.")


def erase(
    customer: o.CustomerId,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm: this cannot be undone.")] = False,
    home: o.Home = None,
) -> None:
    """Forget a customer."""
    with Verifier(home) as verifier:
        verifier.customers.find(customer)
        if not yes:
            raise TillsignError(f"erasing {customer!r} cannot be undone; confirm with --yes")
        verifier.erase(customer)
    print(f"Erased {customer}.")


def status(
    home: o.Home = None,
    model: o.ModelFile = None,
    device: o.ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Show the model, the device that runs it, and the store."""
    with Verifier(home, model, device) as verifier:
        loaded = verifier.model.get()
        manifest = loaded.release.manifest
        warnings = []
        if loaded.path == STARTER:
            warnings.append(
                "the starter model comes from research corpora with no commercial licence"
            )
        if not manifest.calibration.forgeries_measured:
            warnings.append("the skilled-forgery rate is unmeasured, so accept is conservative")
        facts = {
            "version": version("tillsign"),
            "home": str(verifier.home),
            "customers": len(verifier.customers),
            "allow_training": verifier.customers.count_consenting(),
            "device": loaded.matcher.device,
            "model": loaded.release.name,
            "model_file": str(loaded.path),
            "trained_on": ", ".join(manifest.provenance.corpora),
            **msgspec.structs.asdict(manifest.policy),
        }
    if json:
        print_json({**facts, "warnings": warnings})
        return
    for name, value in (*facts.items(), *(("warning", warning) for warning in warnings)):
        print(f"{name}: {plain(str(value))}")
