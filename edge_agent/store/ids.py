"""The one form of a customer id."""

import unicodedata

from edge_agent.errors import TillsignError

MAX_ID_LENGTH = 200


def normalised(given: str, what: str = "a customer id", limit: int = MAX_ID_LENGTH) -> str:
    """Ids that look alike are one id: accents, spaces and invisible marks are evened out.

    Letter case is kept, since the operator's system may tell `a7` from `A7`.
    """
    text = given.strip() if len(given) <= 4 * limit else ""
    if not text.isascii():
        evened = {"Zs": " ", "Cf": ""}
        text = "".join(evened.get(unicodedata.category(letter), letter) for letter in text)
        text = unicodedata.normalize("NFC", text)
    if not (text.strip() and text.isprintable() and min(len(text), len(given)) <= limit):
        raise TillsignError(
            f"{what} has 1 to {limit} printable characters; {given[:40]!r} does not"
        )
    return " ".join(text.split())
