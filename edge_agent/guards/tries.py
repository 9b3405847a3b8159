"""Tries add up: a forger gets two, and after that a person decides."""

from dataclasses import dataclass

from edge_agent.guards.clock import is_plausible

FREE_TRIES = 2
HOLD_SECONDS = 3600


@dataclass(frozen=True, order=True)
class Tries:
    failures: int = 0
    """In a row. Any match short of `accept` is one."""
    failed_at: float = 0.0
    """It never moves back, so setting the clock back shortens no hold."""

    @property
    def spent(self) -> bool:
        return self.failures >= FREE_TRIES

    def after(self, matched: bool, now: float) -> "Tries":
        """A match soon after the failures may be the forger's luck, so it clears nothing."""
        if not matched:
            return Tries(self.failures + 1, max(now, self.failed_at))
        if not self.spent:
            return Tries()
        if is_plausible(now) and not is_plausible(self.failed_at):
            return Tries(self.failures, now)  # the clock was set since, so the hour starts now
        return self if now - self.failed_at < HOLD_SECONDS else Tries()

    def held(self, now: float) -> "Tries":
        """With no tries left."""
        return Tries(max(self.failures, FREE_TRIES), max(now, self.failed_at))
