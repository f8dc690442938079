"""Data files as people have them: delimited text, JSON, Parquet and workbooks."""

from reqlang.io.datafile import REPEAT_MARK, DataFile
from reqlang.io.dataset import DataSet, open_data, open_dataset
from reqlang.io.options import ReadOptions
from reqlang.io.parquet import PARQUET_SUFFIXES

__all__ = [
    "PARQUET_SUFFIXES",
    "REPEAT_MARK",
    "DataFile",
    "DataSet",
    "ReadOptions",
    "open_data",
    "open_dataset",
]
