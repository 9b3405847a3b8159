"""enrol and verify."""

from typing import Annotated

import msgspec
import typer

from broker.support.console import FAILURE, Json, complain, plain, print_json
from edge_agent.capture.read import read_signature
from edge_agent.commands import options as o
from edge_agent.commands.batch import Job, verify_files
from edge_agent.errors import NotEnrolledError
from edge_agent.guards.references import ADVISED_REFERENCES, check_count
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import Decision
from edge_agent.release.runtime import Device
from edge_agent.till.enrolment import ATTESTED
from edge_agent.till.models import ActiveModels
from edge_agent.till.verifier import Verifier, find_home

_STATUS = {Decision.ACCEPT: 0, Decision.REJECT: 1, Decision.REVIEW: 3}
_BY_GRAVITY = (0, 3, 1, NotEnrolledError.exit_status, FAILURE)


def enrol(
    customer: o.CustomerId,
    files: o.Files,
    replace: Annotated[
        bool, typer.Option("--replace", help="Drop the customer's earlier references.")
    ] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Keep their pictures beside pen captures, or the reverse.")
    ] = False,
    allow_training: Annotated[
        bool | None,
        typer.Option(
            "--allow-training/--withdraw-training",
            help="Whether the customer agrees to training.",
            show_default="no, or as they said before",
        ),
    ] = None,
    consent: Annotated[
        str, typer.Option(help="How they agreed to verification, such as a form's number.")
    ] = ATTESTED,
    home: o.Home = None,
    model: o.ModelFile = None,
    format: o.Format = None,
    y_up: o.YUp = None,
    time_unit: o.TimeUnit = None,
    aspect: o.Aspect = None,
    page: o.Page = None,
    region: o.Region = None,
    device: o.ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Store a customer's reference signatures: 1 to 12, and 5 are advised."""
    check_count(len(files))
    reading = format, y_up, time_unit, aspect, page, region
    models = ActiveModels(find_home(home), model, Device.CPU)
    references = [models.usable(read_signature(file, *reading)) for file in files]
    with Verifier(home, model, device) as verifier:
        record = verifier.enrol(
            customer,
            references,
            replace=replace,
            add=add,
            allow_training=allow_training,
            consent=consent,
        )
    if json:
        print_json(msgspec.to_builtins(record))
        return
    print(
        f"Enrolled {record.customer}. References: {record.references}, compared on {record.kind}."
    )
    for warning in record.warnings:
        print(f"warning: {warning}")
    if record.references < ADVISED_REFERENCES:
        print(f"With {ADVISED_REFERENCES} references, fewer genuine signatures need a review.")


def verify(
    customer: o.CustomerId,
    files: o.Files,
    transaction: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Such as an order number and amount. It gets a receipt."),
    ] = None,
    home: o.Home = None,
    model: o.ModelFile = None,
    format: o.Format = None,
    y_up: o.YUp = None,
    time_unit: o.TimeUnit = None,
    aspect: o.Aspect = None,
    page: o.Page = None,
    region: o.Region = None,
    device: o.ComputeDevice = Device.AUTO,
    forgeries_accepted: o.ForgeriesAccepted = None,
    strangers_accepted: o.StrangersAccepted = None,
    genuine_rejected: o.GenuineRejected = None,
    json: Json = False,
) -> None:
    """Check signatures. Exit status: 0 accept, 1 reject, 2 failure, 3 review, 4 not enrolled."""
    rates = o.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    reading = format, y_up, time_unit, aspect, page, region
    job = Job(customer, home, model, device, rates, reading, transaction)
    statuses = []
    for file, result in zip(files, verify_files(job, files), strict=True):
        if not isinstance(result, Verdict):
            complain(str(result))
            if json:
                print_json({"file": file, "customer": customer, "error": str(result)})
            statuses.append(result.exit_status)
            continue
        if json:
            facts = msgspec.to_builtins(result).items()
            print_json({"file": file} | {k: v for k, v in facts if k != "id" and v is not None})
        else:
            why = "; ".join(result.reasons)
            where = f" ({result.place})" if result.place else ""
            print(f"{plain(file)}: {result.decision} (score {result.score:.3f}): {why}{where}")
        statuses.append(_STATUS[result.decision])
    raise typer.Exit(max(statuses, key=_BY_GRAVITY.index))
