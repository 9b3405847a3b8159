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
)
from edge_agent.image.signature import ImageSignature
from edge_agent.kinds import Kind, Modality
from edge_agent.model.calibration import Decision, Policy
from edge_agent.pen.signature import PenSignature
from edge_agent.signature import Signature
from edge_agent.verdict import Verdict
from edge_agent.verifier import Verifier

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
    "Verdict",
    "Verifier",
    "decode_signature",
    "read_signature",
]
