"""The entry point of `tillsign`."""

from broker import console
from edge_agent.commands import custody, fleet, service, signatures, till

app = console.new_app("Verify handwritten signatures on this till.")
for command in (
    signatures.enrol,
    signatures.verify,
    signatures.inspect,
    till.customers,
    till.consent,
    till.erase,
    till.status,
    service.serve,
    service.token,
    custody.backup,
    custody.restore,
    custody.transfer,
    custody.retention,
    custody.rotate_key,
    custody.audit,
    fleet.join,
    fleet.agent,
):
    app.command()(command)


def main() -> None:
    console.run(app)
