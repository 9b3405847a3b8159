"""The one way to a SQLite file, and numbered migrations.

APSW brings its own SQLite. Before 3.51.3, which many systems lack, two processes that write one
file could corrupt it.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import apsw

from broker.support.errors import TillsignError

BUSY_SECONDS = 30
POLL_SECONDS = 0.001

Migration = str | Callable[[], None]
"""SQL statements, or a function that runs some. The nth takes a file from version n - 1 to n."""


class Sqlite:
    """One connection that threads may share. Other processes may have the file open too.

    `failure` is raised for whatever goes wrong. `options` are those of a SQLite URI.
    """

    def __init__(self, path: Path, failure: type[TillsignError] = TillsignError, options: str = ""):
        self.path, self._failure = path, failure
        self._lock = threading.Condition()
        try:
            if not path.exists():
                path.touch(mode=0o600)
            flags = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_URI
            self._connection = apsw.Connection(f"{path.absolute().as_uri()}?{options}", flags)
        except (OSError, apsw.Error) as error:
            raise self._unusable(error) from error
        self.query("PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA synchronous=EXTRA")

    def query(
        self, sql: str, values: Sequence[Any] = (), patience: float = BUSY_SECONDS
    ) -> list[Any]:
        with self._lock:
            deadline = None
            while True:
                try:
                    return self._connection.execute(sql, values).fetchall()
                except (apsw.Error, UnicodeDecodeError) as error:
                    deadline = deadline or time.monotonic() + patience
                    if not isinstance(error, apsw.BusyError) or time.monotonic() > deadline:
                        raise self._unusable(error) from error
                self.pause()

    def pause(self) -> None:
        """Wait a moment for another process. Outside a transaction, our other threads go on.

        SQLite's own waiting would hold them up, and naps so long that it misses short gaps.
        """
        with self._lock:
            if self._connection.in_transaction:
                time.sleep(POLL_SECONDS)
            else:
                self._lock.wait(POLL_SECONDS)

    def transaction(self) -> AbstractContextManager[None]:
        """All of the block's writes are on disk when it ends, or none of them."""
        return self._begun("IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[None]:
        """The block reads the file as of one moment, while other connections write."""
        return self._begun("DEFERRED")

    @property
    def version(self) -> int:
        """How many migrations the file has had. A new one has had none."""
        return int(self.query("PRAGMA user_version")[0][0])

    def migrate(self, migrations: Sequence[Migration]) -> None:
        """Run those that the file lacks, in one transaction: after a kill it is as it was."""
        if self.version < len(migrations):
            self.query("PRAGMA foreign_keys=OFF")  # or rebuilding a table would empty its children
            with self.transaction():
                # Read again: another process may have done it while we waited for the lock.
                for number in range(self.version, len(migrations)):
                    step = migrations[number]
                    self.query(step) if isinstance(step, str) else step()
                    self.query(f"PRAGMA user_version={number + 1}")
            self.query("PRAGMA foreign_keys=ON")
        if self.version > len(migrations):
            raise self._failure(
                f"{self.path} has version {self.version}, and this tillsign reads up to "
                f"{len(migrations)}; upgrade tillsign"
            )

    def use_write_ahead_log(self) -> None:
        """Readers then never wait for a writer. Call it before the first migration."""
        self.query("PRAGMA journal_mode=WAL")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _begun(self, how: str) -> Iterator[None]:
        with self._lock:
            self.query(f"BEGIN {how}")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.query("ROLLBACK")

    def _unusable(self, error: Exception) -> TillsignError:
        cause = error.strerror if isinstance(error, OSError) else error
        return self._failure(f"{self.path} cannot be used: {cause}")


def is_busy(error: TillsignError) -> bool:
    """Whether it was another process's lock that made a query fail."""
    return isinstance(error.__cause__, apsw.BusyError)


def is_unwritable(error: TillsignError) -> bool:
    """Whether a full, failing or read-only disk may be what made a query fail."""
    causes = OSError, apsw.CantOpenError, apsw.FullError, apsw.IOError, apsw.ReadOnlyError
    return isinstance(error.__cause__, causes)
