"""The one form of a customer id."""

import unicodedata

from edge_agent.errors import TillsignError

MAX_ID_LENGTH = 200


def normalised(customer: str) -> str:
    """Ids that look alike are one id: accents, spaces and invisible marks are evened out.

    Letter case is kept, since the operator's system may tell `a7` from `A7`.
    """
    text = customer.strip() if len(customer) <= 4 * MAX_ID_LENGTH else ""
    if not text.isascii():
        evened = {"Zs": " ", "Cf": ""}
        text = "".join(evened.get(unicodedata.category(letter), letter) for letter in text)
        text = unicodedata.normalize("NFC", text)
    if not (text.strip() and text.isprintable() and min(len(text), len(customer)) <= MAX_ID_LENGTH):
        raise TillsignError(
            f"a customer id has 1 to {MAX_ID_LENGTH} printable characters; "
            f"{customer[:40]!r} does not"
        )
    return " ".join(text.split())
