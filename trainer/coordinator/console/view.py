"""The fleet at one moment. The page and Prometheus both show this, so their figures agree."""

from msgspec import Struct

from broker.protocol.operations import Counts
from edge_agent.release.calibration import Policy
from edge_agent.signatures.kinds import Modality
from trainer.coordinator.canaries import Finding, Oddity
from trainer.coordinator.field import Rates
from trainer.coordinator.ledger import ReleaseEntry, Summary
from trainer.coordinator.policies import Policies
from trainer.coordinator.rollout import Staging
from trainer.coordinator.sharing.overview import ErasureState

STATES = ONLINE, OFFLINE, UNHEARD, CLONED = "online", "offline", "never heard", "cloned"


class TillView(Struct, frozen=True):
    name: str
    state: str
    group: str | None
    version: str
    heard_at: float | None
    open_reviews: int
    behind: int
    """Its group's records that it has yet to confirm."""
    problems: list[str]


class TillOnModel(Struct, frozen=True):
    release: int
    due: int
    """The release that it should run."""
    canary: bool
    counts: Counts
    """In the period."""
    totals: Counts
    oddities: list[Oddity]


class Measured(Struct, frozen=True):
    """In the drills, at the thresholds of one policy."""

    population: str
    groups: list[str]
    """That have this policy. Empty for the fleet's."""
    promised: Policy
    rates: Rates


class Waiting(Struct, frozen=True):
    """A release that the fleet does not have yet."""

    number: int
    canaries: list[str]
    since: float | None
    finding: Finding | None
    """None where the operator decides."""


class ModelView(Struct, frozen=True):
    modality: Modality
    release: int | None
    policy: Policy | None
    """The fleet's, with the release's rates where the operator has set none."""
    waiting: Waiting | None
    staging: Staging
    named_canaries: list[str]
    days: list[Counts]
    tills: dict[str, TillOnModel]
    measured: list[Measured]
    releases: list[ReleaseEntry]
    rounds: list[Summary]
    events: list[tuple[float, str]]


class FleetView(Struct, frozen=True):
    fleet: str
    version: str
    at: float
    connected: bool
    doing: str
    tills: list[TillView]
    models: list[ModelView]
    groups: list[str]
    policies: Policies
    erasures: list[ErasureState]
    """The oldest of those that a till has yet to confirm."""
    erasures_waiting: int
