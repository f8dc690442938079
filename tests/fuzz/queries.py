"""No query changes a SQLite file or makes another. The check for servers agrees on comments."""

import sqlite3
from contextlib import chdir, closing, suppress
from functools import cache

from reqlang import DataError
from reqlang.io import ReadOptions, open_data
from reqlang.io.databases import _STARTS_A_QUERY

_READS = [
    "select a, b || 'x' as c from t where a > 1.5 order by 1;",
    "/* a */ -- b\n select count(*), x'00', null from t",
    "values (1, 'drop table t'), (9223372036854775807, 2.5)",
    "with u as (select * from t) select * from u",
    "select * from pragma_table_info('t')",
    "select key, value from json_each('[1, \"a\"]')",
]
_WRITES = "delete from t; insert into t select * from t; vacuum into 'o'; attach 'o' as o; "


def seeds():
    return [text.encode() for text in [*_READS, _WRITES + "pragma user_version = 1"]]


@cache
def _database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("create table t (a, b); insert into t values (1, 'x'), (2.5, 3)")
        return connection.serialize()


def run(data, folder):
    sql, home = data.decode(errors="replace"), folder / "database"
    if "/" in sql and any(quote in sql for quote in "'\"`["):
        return  # It might name a file outside the folder.
    home.mkdir(exist_ok=True)
    (home / "d").write_bytes(_database())
    for query in {sql, *sql.split(";")}:
        with chdir(home), suppress(DataError):
            open_data("d", ReadOptions(query=query))
        assert {path.name: path.read_bytes() for path in home.iterdir()} == {"d": _database()}
        if start := _STARTS_A_QUERY.match(query):
            # SQLite calls a statement complete only if the semicolon is outside all comments.
            assert sqlite3.complete_statement(start[0] + ";")
