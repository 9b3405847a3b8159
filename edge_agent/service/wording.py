"""Codes for the English of stored reasons and warnings, and the page's words."""

import logging
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum, auto
from pathlib import Path
from typing import TypeVar

import msgspec

from edge_agent.errors import TillsignError
from edge_agent.guards import leftovers, simplicity
from edge_agent.store.store import LOST_REFERENCE

log = logging.getLogger(__name__)

PAGE = Path(__file__).with_name("page")

T = TypeVar("T")


class Reason(StrEnum):
    """Why a signature needs a review."""

    TRIES = auto()
    """It follows failed tries, or the customer is on hold."""
    PACE = auto()
    CONFLICT = auto()
    SHAPE = auto()
    RHYTHM = auto()
    PRESSURE = auto()
    DURATION = auto()
    POORER_PAD = auto()
    CARD = auto()
    """It was compared with a signature card."""
    PRINT = auto()
    """The signature or its references are hard to tell from the paperwork."""
    MATCHES = auto()
    OTHER = auto()


class Caution(StrEnum):
    """What is amiss with an enrolment."""

    TOO_SIMPLE = auto()
    LOST_REFERENCE = auto()
    PRINT = auto()
    LEFT_OUT = auto()
    OTHER = auto()


_DIFFERENCES = Reason.SHAPE, Reason.RHYTHM, Reason.PRESSURE, Reason.DURATION
_REASONS = {
    Reason.TRIES: "failed tries",
    Reason.PACE: "as even as a machine's",
    Reason.CONFLICT: "^two tills enrolled",
    **{difference: f"^it differs .*{difference}" for difference in _DIFFERENCES},
    Reason.POORER_PAD: "^it lacks",
    Reason.CARD: r"\bcard\b",
    Reason.PRINT: r"\bprint\b",
    Reason.MATCHES: "^it matches",
}
_CAUTIONS = {
    Caution.TOO_SIMPLE: re.escape(simplicity.WARNING),
    Caution.LOST_REFERENCE: re.escape(LOST_REFERENCE),
    Caution.PRINT: leftovers.ENROL_ANEW,
    Caution.LEFT_OUT: leftovers.LEFT_OUT,
}


def reason_codes(reasons: Sequence[str]) -> list[Reason]:
    return list(dict.fromkeys(_codes(reasons, _REASONS, Reason.OTHER)))


def warning_codes(warnings: Sequence[str]) -> list[Caution]:
    return _codes(warnings, _CAUTIONS, Caution.OTHER)


def _codes(texts: Sequence[str], patterns: Mapping[T, str], other: T) -> list[T]:
    codes = []
    for text in texts:
        codes += [code for code, pattern in patterns.items() if re.search(pattern, text)] or [other]
    return codes


def page_words(translation: Path | None) -> dict[str, str]:
    """The page's own, under the operator's. One that an upgrade has outdated is passed over."""
    words = _read_words(PAGE / "words.json")
    for key, text in (_read_words(translation) if translation else {}).items():
        if key not in words:
            log.warning("%s: the page has no text called %r", translation, key)
        elif unknown := _placeholders(text) - _placeholders(words[key]):
            log.warning(
                "%s: %r cannot hold %s, so it stays English", translation, key, min(unknown)
            )
        elif text.strip():
            words[key] = text
    return words


def _read_words(path: Path) -> dict[str, str]:
    try:
        return msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, str])
    except ValueError as error:
        raise TillsignError(f"{path} must be a JSON object of texts, in UTF-8: {error}") from error


def _placeholders(text: str) -> set[str]:
    return set(re.findall(r"\{\w+\}", text))
