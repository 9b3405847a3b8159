"""What a till tells the hub of its payments, and what the hub tells it of the error rates."""

from typing import Annotated

from msgspec import Meta, Struct

Total = Annotated[int, Meta(ge=0, le=2**40)]
Version = Annotated[str, Meta(pattern=r"^[0-9A-Za-z.+-]{0,40}\Z")]
Rate = Annotated[float, Meta(ge=1e-4, le=0.5)]


class Counts(Struct, frozen=True):
    """Of one model's verdicts. A till sends its running totals, so a lost status loses nothing."""

    accepted: Total = 0
    reviewed: Total = 0
    rejected: Total = 0
    confirmed: Total = 0
    """By staff, as genuine."""
    forged: Total = 0
    """Reported by staff as fraud."""
    forged_accepted: Total = 0
    """Those of them that the till had accepted."""

    @property
    def verdicts(self) -> int:
        return self.accepted + self.reviewed + self.rejected


class Rates(Struct, frozen=True, omit_defaults=True):
    """The fields of a policy. One that is None is left to the release."""

    forgeries_accepted: Rate | None = None
    strangers_accepted: Rate | None = None
    genuine_rejected: Rate | None = None

    def given(self) -> dict[str, float]:
        return {name: rate for name in self.__struct_fields__ if (rate := getattr(self, name))}


class FleetPolicy(Struct, frozen=True):
    serial: Total
    """A till takes none lower than it holds."""
    rates: Rates
