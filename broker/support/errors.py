"""The root of every error that a user can cause. It lives in the lowest package."""


class TillsignError(Exception):
    """Bad input or a bad set-up. The message names the cause and is safe to show."""

    exit_status = 2


class FleetError(TillsignError):
    """Credentials or a fleet's folder are missing, damaged or unsafe."""


class ProtocolError(TillsignError):
    """A message is malformed, too large, or not from whom it claims."""
