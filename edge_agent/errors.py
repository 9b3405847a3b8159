"""The errors of a till."""

from broker.support.errors import TillsignError

__all__ = [
    "CaptureError",
    "ConflictError",
    "DeviceError",
    "EnrolmentError",
    "NotEnrolledError",
    "ReleaseError",
    "StoreError",
    "TillsignError",
]


class CaptureError(TillsignError):
    """A capture cannot be read, or holds too little to verify."""


class EnrolmentError(TillsignError):
    """The references cannot be enrolled. Nothing was stored."""

    def __init__(self, message: str, culprits: list[int] | None = None):
        super().__init__(message)
        self.culprits = culprits
        """The positions of the references that must be signed again."""


class ConflictError(EnrolmentError):
    """The customer is enrolled already, or an idempotency key was used for something else."""


class NotEnrolledError(TillsignError):
    """This till has no references for the customer."""

    exit_status = 4


class ReleaseError(TillsignError):
    """A model release is damaged, or this version cannot run it."""


class StoreError(TillsignError):
    """The store or its key is missing, damaged or cannot be written."""


class DeviceError(TillsignError):
    """The compute device that was asked for does not work."""
