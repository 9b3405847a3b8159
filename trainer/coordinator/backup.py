"""Copy the hub's state while it runs. A plain copy of a SQLite file in use may be torn."""

import tempfile
from contextlib import closing
from pathlib import Path

from broker.support.errors import TillsignError
from broker.support.sqlite import Sqlite
from trainer.coordinator.ledger import Ledger


def back_up(state: Path, out: Path) -> None:
    """`out` is a state folder itself, and appears only when it is whole."""
    if not (files := sorted(state.glob("*.sqlite"))):
        raise TillsignError(f"no coordinator has run with the state folder {state}")
    if out.exists():
        raise TillsignError(f"{out} exists already")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as place:
        (draft := Path(place, "state")).mkdir(mode=0o700)
        for file in files:
            (copy := draft / file.name).touch(mode=0o600)
            with closing(Sqlite(file)) as source:
                source.query("VACUUM INTO ?", [str(copy.absolute())])
        # The tills' updates must not outlive their round.
        for second in (False, True):
            with closing(Ledger(draft, True, second)) as ledger, ledger.transaction():
                ledger.abandon_round("abandoned for a backup")
        draft.rename(out)
