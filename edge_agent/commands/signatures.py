"""enrol, verify and score."""

from pathlib import Path
from typing import Annotated, Any, NoReturn

import msgspec
import typer

from broker.support.console import Json, complain, plain, print_json
from edge_agent.capture.read import read_signature
from edge_agent.commands import options as o
from edge_agent.desk.batch import Claim, Job, checked, workers_for
from edge_agent.desk.outcome import exit_status, outcome_of
from edge_agent.desk.tasks import Enrolling
from edge_agent.errors import TillsignError
from edge_agent.guards.references import ADVISED_REFERENCES, check_count
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.runtime import Device
from edge_agent.till.enrolment import ATTESTED
from edge_agent.till.models import ActiveModels
from edge_agent.till.verifier import Verifier, find_home


def enrol(
    customer: o.Claimant = None,
    files: o.Files = None,
    manifest: o.Manifest = None,
    out: o.Out = None,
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
    rate: o.Rate = None,
    page: o.Page = None,
    region: o.Region = None,
    device: o.ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Store a customer's reference signatures: 1 to 12, and 5 are advised."""
    if manifest:
        job = Job(home, model, device, {}, (format, y_up, time_unit, aspect, rate))
        enrolling = Enrolling(replace, add, allow_training, consent)
        _run("enrol", manifest, customer, out, job, (page, region), json, enrolling)
    customer, files = _given(customer, files, out)
    check_count(len(files))
    reading = format, y_up, time_unit, aspect, page, region, rate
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
    customer: o.Claimant = None,
    files: o.Files = None,
    manifest: o.Manifest = None,
    out: o.Out = None,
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
    rate: o.Rate = None,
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
    job = Job(home, model, device, rates, (format, y_up, time_unit, aspect, rate))
    if manifest:
        if transaction is not None:
            raise TillsignError("with --manifest, give each row its text in a transaction column")
        _run("verify", manifest, customer, out, job, (page, region), json)
    customer, files = _given(customer, files, out)
    _check(
        job, [Claim(customer, file, page, region, transaction) for file in files], json, record=True
    )


def score(
    customer: o.Claimant = None,
    files: o.Files = None,
    manifest: o.Manifest = None,
    out: o.Out = None,
    home: o.Home = None,
    model: o.ModelFile = None,
    format: o.Format = None,
    y_up: o.YUp = None,
    time_unit: o.TimeUnit = None,
    aspect: o.Aspect = None,
    rate: o.Rate = None,
    page: o.Page = None,
    region: o.Region = None,
    device: o.ComputeDevice = Device.AUTO,
    forgeries_accepted: o.ForgeriesAccepted = None,
    strangers_accepted: o.StrangersAccepted = None,
    genuine_rejected: o.GenuineRejected = None,
    json: Json = False,
) -> None:
    """As verify, but the match alone: it has no guards and records nothing, so never pay on it."""
    rates = o.given_rates(forgeries_accepted, strangers_accepted, genuine_rejected)
    job = Job(home, model, device, rates, (format, y_up, time_unit, aspect, rate))
    if manifest:
        _run("score", manifest, customer, out, job, (page, region), json)
    customer, files = _given(customer, files, out)
    _check(job, [Claim(customer, file, page, region) for file in files], json, record=False)


def _given(
    customer: str | None, files: list[str] | None, out: Path | None
) -> tuple[str, list[str]]:
    if customer is None or not files:
        raise TillsignError("give a customer's id and their files, or --manifest")
    if out:
        raise TillsignError("--out is for the results of --manifest")
    return customer, files


def _run(command: str, manifest: Path, customer: str | None, *rest: Any) -> NoReturn:
    from edge_agent.commands.manifests import run_manifest  # a payment need not load it

    if customer is not None:
        raise TillsignError("give a customer's id and their files, or --manifest, but not both")
    raise typer.Exit(run_manifest(command, manifest, *rest))


def _check(job: Job, claims: list[Claim], json: bool, record: bool) -> NoReturn:
    outcomes = []
    with checked(job, claims, workers_for(len(claims)), record) as results:
        job.verifier.store.customers.find_all(claims[0].customer)
        for claim, result in zip(claims, results, strict=True):
            outcomes.append(outcome_of(claim.customer, result))
            if not isinstance(result, Verdict):
                complain(str(result))
            if json:
                print_json({"file": claim.file} | outcomes[-1].facts)
            elif isinstance(result, Verdict):
                why = "; ".join(result.reasons) + (f" ({result.place})" if result.place else "")
                print(f"{plain(claim.file)}: {result.decision} (score {result.score:.3f}): {why}")
    raise typer.Exit(exit_status(outcomes))
