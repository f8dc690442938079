"""One query on a database that is opened read-only: SQLite, DuckDB, or a URL for SQLAlchemy.

A result is the names of its columns, and then its rows in pieces, each as a list of columns.
"""

from __future__ import annotations

import datetime
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from reqlang.data.tabular import PIECE_ROWS
from reqlang.errors import DataError, ReqlangError, needing_extra
from reqlang.io.options import OptionError, advice
from reqlang.io.scratch import scratch_folder
from reqlang.io.sources import RawColumn
from reqlang.io.streams import read_errors
from reqlang.io.urls import is_url, parse_url, url_name, without_passwords
from reqlang.wording import escaped, listed, named

if TYPE_CHECKING:
    import sqlite3

    from sqlalchemy import URL, Connection

Result: TypeAlias = tuple[list[str], Iterator[list[RawColumn]]]

_SIGNATURES = {"SQLite": b"SQLite format 3\0", "DuckDB": b".{8}DUCK..\0\0"}
_TABLES = "select name from sqlite_master where type in ('table', 'view') order by name"
_ONLY_SELECT = "the query must be one SELECT statement, since the database is only read"
_FIRST_ROWS = 2**8  # They show how large a row is.
_FETCHED_BYTES = 2**24
_KEPT = (bool, int, float, str, bytes, Decimal, datetime.date, list, dict)
_AS_TEXT = {"hugeint", "uhugeint", "bignum", "varint", "interval", "bit", "union", "uuid"}
_STARTS_A_QUERY = re.compile(
    r"(?>[\s(]|--[^\r\n]*+|/\*(?!M?!)(?>(?!/\*|\*/).)*+\*/)*+(?:select|with|values|table)\b",
    re.I | re.S,
)
_READ_ONLY = {
    "postgresql": ["SET default_transaction_read_only = on", "SET TRANSACTION READ ONLY"],
    "mysql": ["SET SESSION TRANSACTION READ ONLY", "START TRANSACTION READ ONLY"],
    "mariadb": ["SET SESSION TRANSACTION READ ONLY", "START TRANSACTION READ ONLY"],
    "oracle": ["SET TRANSACTION READ ONLY"],
}


@dataclass(frozen=True, repr=False)
class Database:
    name: str  # For messages. It holds no password.
    path: Path | None  # `None` for a server.
    run: Callable[[str], AbstractContextManager[Result]]
    url: str = ""
    doubt: str | None = None

    @contextmanager
    def query(self, sql: str) -> Iterator[Result]:
        try:
            with self.run(sql) as result:
                yield result
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # Each driver has its own, and any may quote the URL.
            text = without_passwords(str(getattr(error, "orig", None) or error), self.url)
            cause = escaped(text.strip().partition("\n")[0])
            verb = "" if isinstance(error, ReqlangError) else "cannot be queried: "
            raise DataError(f"{self.name}: {verb}{cause}") from None


def database_file(path: Path, name: str) -> Database:
    if (kind := _kind(path, name)) is None:
        raise DataError(f"{name}: --query needs a SQLite or DuckDB file, and this is neither")
    return Database(name, path, partial(_on_sqlite if kind == "SQLite" else _on_duckdb, path))


def database_at(text: str) -> Database:
    url = parse_url(text)
    backend = url.get_backend_name()
    if backend not in ("sqlite", "duckdb"):
        doubt = None
        if backend not in _READ_ONLY:
            doubt = "no read-only transaction is known for this kind of database"
        return Database(escaped(url_name(url)), None, partial(_on_server, url), text, doubt)
    path = Path(url.database or "")
    if not url.database or is_url(url.database):
        raise DataError(f"the URL names no file, as {backend}:///PATH does")
    own = database_file(path, escaped(url.database))
    if backend == "duckdb":
        return own
    return Database(own.name, path, partial(_on_sqlite_url, path))


def refuse_database(path: Path, name: str) -> None:
    """If a file that was given with no query is a database, say so and list its tables."""
    if (kind := _kind(path, name)) is None:
        return
    tables: list[str] = []
    with suppress(ReqlangError), database_file(path, name).query(_TABLES) as (_, pieces):
        tables = [table for (column,) in pieces for table in column]
    first = tables[0] if tables and tables[0].isidentifier() else "TABLE"
    raise OptionError(
        f"{name}: the file is a {kind} database; {advice('query', f'select * from {first}')}"
        + (f". Its tables are {listed(map(named, tables))}" if tables else "")
    )


def _kind(path: Path, name: str) -> str | None:
    if _has_log(path):  # Closing the file would drop the locks of the caller's own connection.
        return "SQLite"
    head = _head(path, name)
    return next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, head, re.S)), None)


def _head(path: Path, name: str) -> bytes:
    with read_errors(name), path.open("rb") as file:
        return file.read(20)


def _has_log(path: Path) -> bool:
    return os.path.exists(f"{path.resolve()}-wal")


@contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a file read-only. One in WAL mode is opened as immutable, or reading would add a log."""
    import sqlite3

    before = path.stat()
    idle = not _has_log(path) and _head(path, path.name)[18:19] == b"\2"
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable={idle:d}"
    with closing(sqlite3.connect(uri, uri=True, isolation_level=None)) as connection:
        connection.execute("PRAGMA query_only = ON")
        try:
            yield connection
        except Exception as error:
            own = getattr(error, "orig", error)
            if getattr(own, "sqlite_errorcode", None) == sqlite3.SQLITE_AUTH:
                raise DataError(_ONLY_SELECT) from None
            raise
    if idle and path.stat().st_mtime_ns != before.st_mtime_ns:
        raise DataError("the file changed while it was being read")


def _allow_only_select(connection: sqlite3.Connection) -> None:
    """`mode=ro` guards only the file itself. ATTACH, which VACUUM INTO uses, makes others."""
    import sqlite3

    selecting = False

    def authorize(action: int, *_: str | None) -> int:
        nonlocal selecting
        selecting |= action == sqlite3.SQLITE_SELECT  # Virtual tables then run their own pragmas.
        allowed = selecting and action != sqlite3.SQLITE_ATTACH
        return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY

    connection.set_authorizer(authorize)


@contextmanager
def _on_sqlite(path: Path, sql: str) -> Iterator[Result]:
    with _sqlite(path) as connection:
        _allow_only_select(connection)
        cursor = connection.execute(sql)
        yield _fetched([column[0] for column in cursor.description or ()], cursor.fetchmany)


@contextmanager
def _on_sqlite_url(path: Path, sql: str) -> Iterator[Result]:
    """The URL's own options are left out, since one such as `mode=rwc` would allow writing."""
    from sqlalchemy import create_engine

    with (
        _sqlite(path) as own,
        create_engine("sqlite://", creator=lambda: own).connect() as connection,
    ):
        _allow_only_select(own)
        yield _executed(connection, sql)


@contextmanager
def _on_server(url: URL, sql: str) -> Iterator[Result]:
    """Run the query in a read-only transaction, which a second statement could end.

    Only the server can tell whether a `;` is in quotes, so every inner one is refused.
    """
    from sqlalchemy import NullPool, create_engine

    sql = sql.rstrip("; \t\r\n")
    if ";" in sql or not _STARTS_A_QUERY.match(sql):
        raise DataError(f"{_ONLY_SELECT}, and may have a semicolon only at its end")
    try:
        engine = create_engine(url, poolclass=NullPool)
    except ImportError as error:
        raise DataError(f"the driver {named(error.name)} is not installed") from None
    with engine.connect() as connection:  # Closing it rolls back.
        for statement in _READ_ONLY.get(url.get_backend_name(), ()):
            connection.exec_driver_sql(statement)
        yield _executed(connection, sql)


def _executed(connection: Connection, sql: str) -> Result:
    how = {"stream_results": True, "no_parameters": True}  # So % and : stay as they are.
    result = connection.exec_driver_sql(sql, execution_options=how)
    return _fetched(list(result.keys()) if result.returns_rows else [], result.fetchmany)


def _fetched(names: list[str], fetch: Callable[[int], Sequence[Iterable[Any]]]) -> Result:
    if not names:
        raise DataError(_ONLY_SELECT)

    def pieces() -> Iterator[list[RawColumn]]:
        count = _FIRST_ROWS
        while rows := fetch(count):
            yield list(map(_column, zip(*rows, strict=True)))
            sample = rows[:: len(rows) // _FIRST_ROWS + 1]
            size = sum(sys.getsizeof(cell) for row in sample for cell in row)
            count = _FETCHED_BYTES * len(sample) // size + 1

    return names, pieces()


def _column(cells: Sequence[Any]) -> RawColumn:
    """The cells as a series if that changes none, or else as a list. SQLite types each cell."""
    import polars as pl

    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {int, float} and all(abs(c) <= 2**53 for c in cells if type(c) is int):
        return pl.Series([None if cell is None else float(cell) for cell in cells])
    if not kinds or kinds in ({bool}, {float}, {str}, {datetime.date}):
        return pl.Series(cells)
    if kinds == {int}:
        with suppress(TypeError, OverflowError):
            return pl.Series(cells, dtype=pl.Int64)
    if all(issubclass(kind, _KEPT) for kind in kinds):
        return list(cells)
    return list(map(_portable, cells))


def _portable(cell: object) -> object:
    """The cell, or its text if it is of a driver's own class, such as a UUID."""
    if cell is None or isinstance(cell, _KEPT):
        return cell
    return bytes(cell) if isinstance(cell, memoryview | bytearray) else str(cell)


@contextmanager
def _on_duckdb(path: Path, sql: str) -> Iterator[Result]:
    import polars as pl
    import pyarrow as pa

    with needing_extra("database", "DuckDB"):
        import duckdb

    with scratch_folder() as folder:
        config: dict[str, Any] = {
            "temp_directory": str(folder),  # A large sort would spill beside the database.
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
        }
        with duckdb.connect(path.resolve(), read_only=True, config=config) as connection:
            connection.execute(
                "SET enable_progress_bar = false; SET enable_external_access = false; "
                "SET lock_configuration = true"
            )
            kinds = [statement.type for statement in connection.extract_statements(sql)]
            if kinds != [duckdb.StatementType.SELECT]:
                raise DataError(_ONLY_SELECT)
            relation = connection.sql(sql)
            columns = (
                f"#{at}{'::VARCHAR' * (kind.id in _AS_TEXT)} AS c{at}"
                for at, kind in enumerate(relation.types, 1)
            )
            batches = relation.project(", ".join(columns)).to_arrow_reader(PIECE_ROWS)
            frames = (pl.DataFrame(pa.table(batch)) for batch in batches)
            yield relation.columns, (list(frame) for frame in frames)
