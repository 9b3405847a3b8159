"""How a till stands with its fleet, for `status` and `/health`."""

from pathlib import Path

from edge_agent.federation.membership import Membership, joined
from edge_agent.signatures.kinds import Modality


def fleet_report(home: Path, modality: Modality) -> dict[str, object]:
    """Empty for a till that has joined no fleet."""
    if modality not in joined(home):
        return {}
    member = Membership(home, modality)
    return {
        "fleet": f"{member.endpoint.fleet}, as {member.identity.name}",
        "release": member.memory.release,
        "certificate_expires": str(member.identity.certificate.not_valid_after_utc.date()),
    }
