"""customers, consent, erase and status."""

from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

import msgspec
import typer

from broker.support.console import Json, plain, print_json, print_table
from broker.support.extras import has_extra
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.federation.report import fleet_report
from edge_agent.release.calibration import Decision
from edge_agent.release.file import starter_path
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from edge_agent.till.retention import retention_days
from edge_agent.till.verifier import Verifier


def customers(home: o.Home = None, json: Json = False) -> None:
    """List the enrolled customers, with their recent verdicts."""
    rows = []
    with Verifier(home) as verifier:
        for enrolment in verifier.store.customers:
            record = enrolment.record
            counts = Counter(verifier.store.verdicts.decisions(enrolment))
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
        handle = verifier.store.customers.find_all(customer)[0].record.handle
        if not yes:
            raise TillsignError(f"erasing {customer!r} cannot be undone; confirm with --yes")
        verifier.erase(customer)
    print(f"Erased {customer}, who was {handle} in the audit log.")


def status(
    home: o.Home = None,
    model: o.ModelFile = None,
    device: o.ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Show the models, the device that runs them, and the store."""
    from importlib.metadata import version

    with Verifier(home, model, device) as verifier:
        facts = {
            "version": version("tillsign"),
            "home": str(verifier.home),
            "customers": len(verifier.store.customers),
            "retention_days": retention_days(verifier),
            "device": verifier.models.get().matcher.device,
            "model": verifier.models.get().release.name,
        }
        modalities = list(Modality) if has_extra("image") else [Modality.PEN]
        models = {modality: _describe(verifier, modality) for modality in modalities}
    if json:
        print_json(facts | models)
        return
    for name, value in facts.items():
        print(f"{name}: {plain(str(value))}")
    for modality, described in models.items():
        print(f"\n{modality}")
        for name, entry in described.items():
            for line in entry if isinstance(entry, list) else [entry]:
                print(f"  {name}: {plain(str(line))}")


def _describe(verifier: Verifier, modality: Modality) -> dict[str, object]:
    loaded = verifier.models.get(modality)
    manifest, warnings = loaded.release.manifest, []
    if loaded.path == starter_path(modality):
        warnings.append("the starter model comes from research corpora with no commercial licence")
    if not manifest.calibration.forgeries_measured:
        warnings.append("the skilled-forgery rate is unmeasured, so accept is conservative")
    return {
        "model": loaded.release.name,
        "file": str(loaded.path),
        "trained_on": ", ".join(manifest.provenance.corpora),
        **msgspec.structs.asdict(manifest.policy),
        "allow_training": verifier.store.customers.count_consenting(modality),
        **fleet_report(verifier.home, modality),
        "warnings": warnings,
    }
