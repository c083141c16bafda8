"""Short connections to the store. DuckDB gives the file to one process, so none is held during other work."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import duckdb
import pandas as pd
import pyarrow as pa

from irt.errors import InputError, Unavailable

FORMAT = 3
PATIENCE = 30.0
"""Seconds to wait for another process to close the store."""

Connection = duckdb.DuckDBPyConnection
T = TypeVar("T")
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",  # By default, students' rows could spill into the current folder.
}
# DuckDB attaches a file only once within a process, and subjects run in threads.
_ONE_AT_A_TIME = threading.RLock()
_DAMAGE = (duckdb.IOException, duckdb.SerializationException, duckdb.InternalException)

log = logging.getLogger("vertiscale")


class Database:
    _changes = 0
    """Counts the moments at which a store may have changed, for all the stores of this process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._remembered: dict[Hashable, tuple[int, Any]] = {}

    @staticmethod
    def forget() -> None:
        Database._changes += 1

    def remembered(self, read: Callable[..., T], *arguments: Hashable) -> T:
        """Returns `read(connection, *arguments)`, and reads it again only after `forget` or a write.

        No other process writes while a programme is
        locked, and a command that only reads is better off with one state throughout.
        """
        key = (read, arguments)
        if self._remembered.get(key, (None,))[0] != Database._changes:
            with self.reading() as connection:
                self._remembered[key] = Database._changes, read(connection, *arguments)
        return self._remembered[key][1]

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A store that does not exist yet reads as an empty one."""
        with _ONE_AT_A_TIME:
            try:
                with self._open(read_only=True) if self.path.exists() else _created(":memory:") as connection:
                    yield connection
            except _DAMAGE as error:
                raise self._damaged(error) from None

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction."""
        with _ONE_AT_A_TIME:
            self.forget()
            try:
                if not self.path.exists():
                    self._create()
                with self._open(read_only=False) as connection:
                    connection.begin()
                    yield connection
                    connection.commit()
            except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
                raise OSError(f"{self.path} could not be written. {error}") from None

    def rows(self, query: str, *parameters: object) -> list[tuple[Any, ...]]:
        with self.reading() as connection:
            return connection.execute(query, parameters).fetchall()

    def _damaged(self, error: Exception) -> InputError:
        cause = str(error).partition("\n")[0].rstrip(".")
        return InputError(
            f"{self.path} cannot be read ({cause}). If it is damaged, restore it from a backup."
        )

    def _create(self) -> None:
        """Under another name first, so that a kill never leaves half a schema."""
        draft = self.path.with_name(f".{self.path.name}.new")
        for leftover in (draft, Path(f"{draft}.wal")):
            leftover.unlink(missing_ok=True)
        with _created(draft) as connection:
            connection.execute("CHECKPOINT")
        draft.rename(self.path)

    @contextmanager
    def _open(self, read_only: bool) -> Iterator[Connection]:
        with ExitStack() as stack:
            connection = self._connect(stack, read_only)
            if self._format(connection) == FORMAT:
                yield connection
                return
        with ExitStack() as stack:
            older = self._connect(stack, read_only=False)
            # Another process may have migrated it in the meantime.
            numbers = range(self._format(older) + 1, FORMAT + 1)
            _run_scripts(older, [f"migrations/{number}.sql" for number in numbers])
        with self._open(read_only) as connection:
            yield connection

    def _format(self, connection: Connection) -> int:
        try:
            [(found,)] = connection.execute("SELECT max(format) FROM store").fetchall()
        except duckdb.CatalogException:
            found = None
        if found is None:
            raise InputError(f"{self.path} is not a Vertiscale store. Restore it from a backup.")
        if found > FORMAT:
            raise InputError(
                f"{self.path} has format {found}, and this Vertiscale reads up to {FORMAT}. Upgrade it."
            )
        return found

    def _connect(self, stack: ExitStack, read_only: bool) -> Connection:
        start, told = time.monotonic(), False
        while True:
            try:
                return stack.enter_context(_attached(self.path, read_only))
            except duckdb.IOException as error:
                if "Conflicting lock" not in str(error) and "Could not set lock" not in str(error):
                    raise self._damaged(error) from None
                waited = time.monotonic() - start
                if waited > PATIENCE:
                    raise Unavailable(
                        f"Another program has held {self.path} open for {PATIENCE:g} seconds. Close it "
                        "there and try again; nothing was lost. For analysis, use `vertiscale sql`."
                    ) from None
                if waited > 1 and not told:
                    log.info("Waiting for another program to close %s", self.path)
                    told = True
                time.sleep(0.1)


@cache
def _engine() -> Connection:
    """Starting DuckDB takes ten times as long as attaching a file, so a process starts it once."""
    return duckdb.connect(config=_CONFIG)


@contextmanager
def _attached(path: Path | str, read_only: bool) -> Iterator[Connection]:
    name, literal = f"store_{uuid4().hex}", duckdb.ConstantExpression(str(path))
    detached = False
    try:
        with _engine().cursor() as connection:
            connection.execute(f"ATTACH {literal} AS {name} (TYPE duckdb, READ_ONLY {read_only})")
            yield connection.execute(f"SET enable_progress_bar = false; USE {name}")
        # Detaching moves commits from the log into the file. If there is no room, they are safe in the log.
        with suppress(duckdb.IOException):
            _engine().execute(f"DETACH {name}")
            detached = True
    finally:
        # An error such as a full disk can leave the engine unusable. Closing it also frees the file.
        if not detached:
            _engine().close()
            _engine.cache_clear()


@contextmanager
def _created(path: Path | str) -> Iterator[Connection]:
    with _attached(path, read_only=False) as connection:
        _run_scripts(connection, ["schema.sql"])
        yield connection


def _run_scripts(connection: Connection, names: list[str]) -> None:
    """Brings the store to the current format in one transaction, so that a kill leaves it as it was."""
    connection.begin()
    for name in (*names, "views.sql"):
        connection.execute(files("programme.store").joinpath(name).read_text(encoding="utf-8"))
    connection.execute("INSERT INTO store VALUES (?)", [FORMAT])
    connection.commit()


def now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def insert(
    connection: Connection,
    table: str,
    rows: pa.Table | pd.DataFrame | Iterable[Mapping[str, Any]],
    **constants: object,
) -> None:
    """Adds rows by column name, each with the `constants`. Names come from the code, never from users."""
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False)
    elif not isinstance(rows, pa.Table):
        rows = pa.Table.from_pylist(list(rows))
    if len(rows):
        # From a table in pieces DuckDB makes short row groups, and then writes them all again to merge them.
        connection.register("incoming", rows.combine_chunks())
        shared = "".join(f', ? AS "{name}"' for name in constants)
        connection.execute(
            f"INSERT INTO {table} BY NAME SELECT *{shared} FROM incoming", [*constants.values()]
        )
        connection.unregister("incoming")


def select(connection: Connection, query: str, *parameters: object) -> pa.Table:
    return connection.sql(query, params=parameters).to_arrow_table()


def owned(connection: Connection, table: str, key: str, owner: str) -> pa.Table:
    """The rows of one calibration, result or block, in the order in which they were added."""
    query = f"SELECT * EXCLUDE ({key}) FROM {table} WHERE {key} = ? ORDER BY rowid"
    return select(connection, query, owner)
