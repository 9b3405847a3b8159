"""A till's clock may be wrong: its battery dies, or someone sets it."""

DAY = 86400
EARLIEST = 1_767_225_600  # 1 January 2026, before the first tillsign


def is_plausible(when: float) -> bool:
    return when >= EARLIEST
