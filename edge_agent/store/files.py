"""The store's files as a whole: finding them, claiming them, copying them and moving them away."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from broker.support.sqlite import Sqlite, is_busy
from edge_agent.errors import StoreError
from edge_agent.store import erasures
from edge_agent.store.database import FILE

COPY_ATTEMPTS = 5


def has_store(home: Path) -> bool:
    return any(home.glob("store.*"))


def count_customers(home: Path) -> int:
    """It needs no key, and changes nothing."""
    with closing(Sqlite(home / FILE, StoreError)) as db:
        return int(db.query("SELECT count(DISTINCT owner) FROM enrolments")[0][0])


def claim(db: Sqlite) -> None:
    """Keep all other connections out until this one closes."""
    try:
        db.query("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT", patience=1)
    except StoreError as error:
        if not is_busy(error):
            raise
        db.query("PRAGMA locking_mode=NORMAL")
        raise InUseError(f"{db.path} is in use; stop the service and the agent") from error


class InUseError(StoreError):
    """Another process has the store open."""


def set_aside(home: Path) -> Path:
    """Move a store that cannot be opened, and its key, out of the way of a restore."""
    try:
        with closing(Sqlite(home / FILE, StoreError)) as db:
            claim(db)
    except InUseError:
        raise
    except StoreError:
        pass  # too damaged for anyone to be using it
    folder = Path(tempfile.mkdtemp(prefix="set-aside-", dir=home))
    for path in home.glob("store.*"):
        path.rename(folder / path.name)
    return folder


def copy_store(home: Path, folder: Path) -> None:
    """Without the key, and without SQLite, which must write beside a file in order to read it."""
    names = FILE, f"{FILE}-wal", erasures.FILE, f"{erasures.FILE}-journal"

    def present() -> dict[Path, tuple[int, int]]:
        found = {path: path.stat() for name in names if (path := home / name).exists()}
        return {path: (status.st_size, status.st_mtime_ns) for path, status in found.items()}

    for _ in range(COPY_ATTEMPTS):
        for path in (before := present()):
            shutil.copyfile(path, folder / path.name)
        if present() == before:
            return
        for path in before:
            (folder / path.name).unlink()
    raise StoreError(f"{home} cannot be written from here, and keeps changing; stop the service")
