"""The errors of a till."""

from broker.support.errors import TillsignError

__all__ = [
    "CaptureError",
    "ConflictError",
    "DamagedError",
    "DeviceError",
    "EnrolmentError",
    "EvidenceError",
    "MissingKeyError",
    "NotEnrolledError",
    "ReleaseError",
    "StoreError",
    "TillsignError",
    "UnsignedError",
]


class CaptureError(TillsignError):
    """A capture cannot be read, or holds too little to verify."""


class UnsignedError(CaptureError):
    """A picture or a document holds no signature."""


class EnrolmentError(TillsignError):
    """The references cannot be enrolled. Nothing was stored."""

    def __init__(self, message: str, culprits: list[int] | None = None):
        super().__init__(message)
        self.culprits = culprits
        """The positions of the references that must be signed again."""

    def renumber(self, positions: list[int]) -> None:
        """Where only the references at these positions were looked at."""
        self.culprits = self.culprits and [positions[at] for at in self.culprits]


class ConflictError(EnrolmentError):
    """It clashes with what is on file, such as an enrolment, an answer or an idempotency key."""


class NotEnrolledError(TillsignError):
    """This till has no such customer, verdict or receipt."""

    exit_status = 4


class ReleaseError(TillsignError):
    """A model release is damaged, or this version cannot run it."""


class StoreError(TillsignError):
    """The store or its key is missing, damaged or cannot be written."""


class DamagedError(StoreError):
    """One record in the store is damaged. The other customers' may be sound."""

    def __init__(self, message: str, owner: bytes = b""):
        super().__init__(message)
        self.owner = owner
        """Stands for the customer whose record it is."""


class MissingKeyError(StoreError):
    """Neither the home nor the environment holds the store's key."""


class EvidenceError(TillsignError):
    """An evidence page was altered, or is not from whom it should be."""


class DeviceError(TillsignError):
    """The compute device that was asked for does not work."""
