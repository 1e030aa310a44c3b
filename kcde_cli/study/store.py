"""Finished work, in SQLite, whose transactions survive a kill or a full disk."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kcde_cli.errors import InputError
from kcde_cli.study.tasks import Outcome
from kcde_cli.writing import WriteError

# With one user, a write-ahead log needs no shared memory (so it works on a network disk), and
# keeps the file sound through a power cut without waiting for the disk at every batch.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS work (
    key TEXT, replication INTEGER, payload BLOB, seconds REAL, warning TEXT,
    PRIMARY KEY (key, replication)
);
"""


class WorkStore:
    """Outcomes by stage and replication. The caller holds the folder's lock."""

    def __init__(self, path: Path, fresh: bool) -> None:
        self._path = path
        if fresh:
            for suffix in ("-wal", "-journal", ""):
                path.with_name(path.name + suffix).unlink(missing_ok=True)
        with self._explained(), ExitStack() as on_failure:
            self._database = sqlite3.connect(path)
            on_failure.callback(self.close)  # Windows cannot remove a file that is open
            self._database.executescript(_SETUP)
            on_failure.pop_all()

    def load(self, key: str, last: int) -> dict[int, Outcome]:
        """The outcomes stored under a key, by replication, up to the last one wanted."""
        with self._explained():
            rows = self._database.execute(
                "SELECT replication, payload, seconds, warning FROM work "
                "WHERE key = ? AND replication <= ?",
                (key, last),
            )
            return {number: Outcome(*outcome) for number, *outcome in rows}

    def save(self, key: str, outcomes: Mapping[int, Outcome]) -> None:
        """Store outcomes, all or none."""
        rows = ((key, i, done.payload, done.seconds, done.warning) for i, done in outcomes.items())
        with self._explained(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO work VALUES (?, ?, ?, ?, ?)", rows)

    def discard(self, key: str) -> None:
        """Remove the outcomes stored under a key."""
        with self._explained(), self._database:
            self._database.execute("DELETE FROM work WHERE key = ?", (key,))

    def close(self) -> None:
        """Release the file."""
        self._database.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            reason = f"{error}. Is the disk full?"
            raise WriteError(f"cannot save work in {self._path}: {reason}") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._path} is damaged ({error}). --fresh starts again.") from None
