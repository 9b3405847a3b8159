"""The credentials with which a till signs its evidence pages."""

from pathlib import Path

from edge_agent.federation.membership import Membership, joined
from edge_agent.till.evidence import Member


def member_of(home: Path) -> Member | None:
    for modality in joined(home):
        membership = Membership(home, modality)
        return Member(membership.identity, membership.root)
    return None
