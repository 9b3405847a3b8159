"""Settings from a command line, over their defaults."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T", bound=Struct)


def overridden(defaults: T, given: Sequence[object]) -> T:
    """With the values that are not None. They come in the order of the fields."""
    named = zip(defaults.__struct_fields__, given, strict=False)
    return replace(defaults, **{name: value for name, value in named if value is not None})
