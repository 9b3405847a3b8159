"""Tries add up: a forger gets two, and after that a person decides."""

from dataclasses import dataclass

FREE_TRIES = 2
HOLD_SECONDS = 3600


@dataclass(frozen=True)
class Tries:
    failures: int = 0
    """In a row. Any match short of `accept` is one."""
    failed_at: float = 0.0

    @property
    def spent(self) -> bool:
        return self.failures >= FREE_TRIES

    def after(self, matched: bool, now: float) -> "Tries":
        """A match soon after the failures may be the forger's luck, so it clears nothing."""
        if not matched:
            return Tries(self.failures + 1, now)
        return self if self.spent and abs(now - self.failed_at) < HOLD_SECONDS else Tries()
