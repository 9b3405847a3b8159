"""Verify handwritten signatures on a till."""

from edge_agent.capture.read import decode_signature, read_signature
from edge_agent.errors import (
    CaptureError,
    ConflictError,
    DeviceError,
    EnrolmentError,
    NotEnrolledError,
    ReleaseError,
    StoreError,
    TillsignError,
    UnsignedError,
)
from edge_agent.matchers.verdict import Verdict
from edge_agent.release.calibration import Decision, Policy
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.signature import Signature
from edge_agent.till.verifier import Verifier

__all__ = [
    "CaptureError",
    "ConflictError",
    "Decision",
    "DeviceError",
    "EnrolmentError",
    "ImageSignature",
    "Kind",
    "Modality",
    "NotEnrolledError",
    "PenSignature",
    "Policy",
    "ReleaseError",
    "Signature",
    "StoreError",
    "TillsignError",
    "UnsignedError",
    "Verdict",
    "Verifier",
    "decode_signature",
    "read_signature",
]
