"""customers, consent and erase."""

import sys
from collections import Counter
from datetime import UTC, datetime
from typing import Annotated

import msgspec
import typer

from broker.support.console import Json, plain, print_json, print_table
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.release.calibration import Decision
from edge_agent.store.files import has_store
from edge_agent.store.store import Store
from edge_agent.till.consent import owner_to_erase
from edge_agent.till.verifier import Verifier, find_home


def customers(home: o.Home = None, json: Json = False) -> None:
    """List the enrolled customers, with their recent verdicts."""
    rows = []
    if not has_store(find_home(home)):
        print(f"{find_home(home)} has no store yet.", file=sys.stderr)
        return
    with Store(find_home(home)) as store:
        for enrolment in store.customers:
            record = enrolment.record
            counts = Counter(store.verdicts.decisions(enrolment))
            verdicts = {decision: counts[decision] for decision in Decision}
            if json:
                facts = {"allow_training": enrolment.allows_training, "verdicts": verdicts}
                print_json(msgspec.to_builtins(record) | facts)
                continue
            day = datetime.fromtimestamp(record.enrolled_at, UTC).date()
            training = "yes" if enrolment.allows_training else "no"
            kind = record.kind + f", and {record.from_visits} from visits" * bool(
                record.from_visits
            )
            cells = record.customer, record.references, kind, day, training
            rows.append([str(cell) for cell in (*cells, *verdicts.values())])
    if not json:
        print_table(["customer", "references", "kind", "enrolled", "training", *Decision], rows)


def consent(
    customer: o.CustomerId,
    allowed: Annotated[bool, typer.Option("--allow-training/--withdraw-training")],
    home: o.Home = None,
) -> None:
    """Record that a customer agrees to training, or no longer does."""
    with Verifier(home, create=False) as verifier:
        verifier.set_training_consent(customer, allowed)
    print(f"{customer} {'takes' if allowed else 'takes no'} part in training.")


def erase(
    customer: o.CustomerId,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm: this cannot be undone.")] = False,
    home: o.Home = None,
) -> None:
    """Forget a customer, here and at the other tills of the group."""
    with Verifier(home, create=False) as verifier:
        handle = verifier.store.customers.handle(owner_to_erase(verifier.store, customer))
        if not yes:
            raise TillsignError(f"erasing {customer!r} cannot be undone; confirm with --yes")
        codes = verifier.erase(customer)
    print(f"Erased {plain(customer)}{f', who was {handle} in the audit log' if handle else ''}.")
    for code in codes:
        print(f"The agent passes it on to the group, whose hub lists it as erasure {code}.")
