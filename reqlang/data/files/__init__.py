"""Data files as people have them: delimited text, JSON, Parquet and workbooks."""

from reqlang.data.files.datafile import REPEAT_MARK, DataFile
from reqlang.data.files.dataset import DataSet, Piece, open_data, open_dataset
from reqlang.data.files.formats import PARQUET_SUFFIXES
from reqlang.data.files.options import ReadOptions
from reqlang.data.files.streams import cause_of

__all__ = [
    "PARQUET_SUFFIXES",
    "REPEAT_MARK",
    "DataFile",
    "DataSet",
    "Piece",
    "ReadOptions",
    "cause_of",
    "open_data",
    "open_dataset",
]
