"""evidence and fraud."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.support.console import Json, plain, print_json
from broker.support.files import write_atomically
from edge_agent.commands import options as o
from edge_agent.errors import TillsignError
from edge_agent.federation.standing import member_of
from edge_agent.store.store import Store
from edge_agent.till import evidence as pages
from edge_agent.till.verifier import Verifier

Whose = Annotated[
    str | None, typer.Option(metavar="ID", help="Needed if several customers signed for it.")
]


def evidence(
    transaction: Annotated[str | None, typer.Argument(metavar="[TEXT]")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The page to write.")] = None,
    customer: Whose = None,
    check: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Exit with 0 only if it is unaltered.")
    ] = None,
    trust: Annotated[
        str | None, typer.Option(metavar="FINGERPRINT", help="Who must have signed it.")
    ] = None,
    home: o.Home = None,
    json: Json = False,
) -> None:
    """Write a transaction's receipts as one page that a bank can check, or check such a page."""
    if check and not (transaction or out or customer):
        return _check(check, trust, json)
    if transaction is None or not out or check or trust:
        raise TillsignError("give a transaction and --out FILE, or else --check FILE")
    with Store(folder := o.existing(home)) as store:
        member = member_of(folder)
        write_atomically(out, pages.write(store, transaction, customer, member), private=True)
        fingerprint = pages.fingerprint(store, member)
    if json:
        return print_json({"file": str(out), "fingerprint": fingerprint})
    return print(f"Wrote {out}. Give the bank this fingerprint by another way: {fingerprint}")


def _check(path: Path, trust: str | None, json: bool) -> None:
    with open(path, "rb") as file:
        checked = pages.check(file.read(pages.MAX_BYTES + 1), trust)
    if json:
        return print_json(msgspec.to_builtins(checked))
    signer = f"{checked.till} of the fleet " if checked.till else "the till "
    print(f"Unaltered since {plain(signer)}with the fingerprint {checked.fingerprint} signed it.")
    for receipt in checked.receipts:
        answer = {None: "", True: ", then genuine", False: ", then forged"}[receipt.genuine]
        print(f"{plain(receipt.transaction)}: {receipt.decision}{answer}")
    if trust is None:
        print("Anyone can sign a page of their own: compare the fingerprint, or give --trust.")
    return None


def fraud(
    transaction: Annotated[str, typer.Argument(metavar="TEXT", help="As given to verify.")],
    customer: Whose = None,
    home: o.Home = None,
) -> None:
    """Report that a transaction's signature was forged. This is final."""
    with Verifier(o.existing(home)) as verifier:
        warning = verifier.feedback_on(transaction, genuine=False, customer=customer)
    print(f"Reported as forged.{f' Warning: {warning}.' if warning else ''}")
