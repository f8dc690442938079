"""One Arrow table in each container that users have."""

import collections
import sqlite3

import dask.dataframe as dd
import duckdb
import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds


def in_pandas(table):
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def in_sqlite(table, factory=None):
    """A cursor, for a table of numbers and text."""
    database = sqlite3.connect(":memory:")
    database.row_factory = factory
    names = ", ".join(f'"{name}"' for name in table.column_names)
    database.execute(f"create table t({names})")
    rows = zip(*table.to_pydict().values(), strict=True)
    database.executemany(f"insert into t values ({', '.join('?' * table.num_columns)})", rows)
    return database.execute("select * from t")


def chunked(table):
    return pa.concat_tables([table.slice(0, 1), table.slice(1, 0), table.slice(1)])


# In memory, so that one row of each is an x too.
EAGER = {
    "arrow": chunked,
    "record batch": lambda table: table.combine_chunks().to_batches()[0],
    "polars": pl.from_arrow,
    "pandas": pa.Table.to_pandas,
    "pandas on arrow": in_pandas,
    "pandas index": lambda table: in_pandas(table).set_index(table.column_names[0]),
}
FRAMES = EAGER | {
    "reader": lambda table: table.to_reader(max_chunksize=2),
    "dataset": ds.dataset,
    "lazy": lambda table: pl.from_arrow(table).lazy(),
    "narwhals": nw.from_native,
    "dask": lambda table: dd.from_pandas(in_pandas(table), npartitions=2),
    "relation": lambda table: duckdb.connect().from_arrow(table),
    "duckdb cursor": lambda table: duckdb.connect().register("t", table).execute("from t"),
}
ROWS = {
    "columns": lambda table: dict(zip(table.column_names, table.columns, strict=True)),
    "structs": pa.Table.to_struct_array,
    "pandas rows": lambda table: [row for _, row in in_pandas(table).astype(object).iterrows()],
    "dicts": pa.Table.to_pylist,
    "iterator": lambda table: iter(table.to_pylist()),
    "deque": lambda table: collections.deque(table.to_pylist()),
    "polars structs": lambda table: pl.from_arrow(table).to_struct(),
}
