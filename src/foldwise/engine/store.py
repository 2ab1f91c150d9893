"""The run store: a SQLite file of finished work, by key."""

import io
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from foldwise.errors import FoldwiseError
from foldwise.io import container
from foldwise.io.replacing import FilePath, check_destination
from foldwise.io.saved import Saved

FORMAT = 1
_APPLICATION = int.from_bytes(b"FoWi", "big")
_PATIENCE_SECONDS = 60


class Store:
    """A key can have several records. Each `add` is one transaction, so a kill cannot tear it."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        with self._explaining():
            self._connection = sqlite3.connect(
                check_destination(path), timeout=_PATIENCE_SECONDS, isolation_level=None
            )
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self._connection.close()

    def add(self, key: str, records: Sequence[Saved]) -> None:
        rows = []
        for record in records:
            container.write(stream := io.BytesIO(), record, compress=False)
            rows.append((key, stream.getvalue()))
        with self._explaining(), self._transaction():
            self._connection.executemany("INSERT INTO work VALUES (?, ?)", rows)

    def records(self, key: str) -> list[Saved]:
        """A damaged record is passed over, and so its work is done again."""
        with self._explaining():
            query = "SELECT record FROM work WHERE key = ? ORDER BY rowid"
            rows = self._connection.execute(query, (key,)).fetchall()
        found = []
        for (data,) in rows:
            with suppress(FoldwiseError), container.refusing_damage():
                found.append(container.read(io.BytesIO(data)))
        return found

    def _prepare(self) -> None:
        run = self._connection.execute
        with self._transaction():
            application, version = (
                run(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if not application and not run("SELECT 1 FROM sqlite_master").fetchone():
                run(f"PRAGMA application_id = {_APPLICATION}")
                run(f"PRAGMA user_version = {FORMAT}")
                run("CREATE TABLE work (key TEXT NOT NULL, record BLOB NOT NULL)")
                run("CREATE INDEX by_key ON work (key)")
            elif application != _APPLICATION:
                raise sqlite3.DatabaseError("it is another program's database")
            elif version != FORMAT:
                raise FoldwiseError(
                    f'The store "{self._path}" is in format {version}, and this release reads '
                    f"format {FORMAT}. Upgrade foldwise."
                )
        # A write-ahead log needs shared memory, which a network drive cannot give. A store that
        # has one takes it in here, or at a later opening if another run is using it now.
        with suppress(sqlite3.OperationalError):
            run("PRAGMA journal_mode = DELETE")

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection:
            yield

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            full = "disk" in str(error) and "malformed" not in str(error)
            way_out = "Free some space and run again" if full else "Name another file"
            raise FoldwiseError(
                f'Cannot use the store "{self._path}": {error}. What it held is kept. {way_out}.'
            ) from None
