"""The types of the language. Each is one class, which the rest of reqlang asks.

To add a scalar type, subclass `Type` in `scalars.py` and list it in `SCALARS`.

| Type            | A value inside reqlang                             |
| --------------- | -------------------------------------------------- |
| bool            | `bool`                                             |
| any number      | `int` or `Fraction`, never a float                 |
| text            | `str` in NFC                                       |
| date            | `int`, its `toordinal()`                           |
| timestamp       | `int`, the microseconds since 1970 in UTC          |
| duration        | `int` or `Fraction`, in microseconds               |
| enum, row of    | `int`, the member's position, called its code      |
| set of, seq of  | `frozenset` and `tuple` of values, none unknown    |

`None` is the unknown value of every type.
"""

from reqlang.language.types.base import Field, Number, Storage, Type, Value
from reqlang.language.types.compound import (
    RankingType,
    RecordType,
    SeqType,
    SetType,
    depth_and_size,
    has_any_length,
    is_nested,
    item_of,
)
from reqlang.language.types.members import EnumType, GivenRow, Labels, Member, RowType, Table
from reqlang.language.types.scalars import (
    BOOL,
    COUNT,
    DATE,
    INT,
    REAL,
    SCALARS,
    TEXT,
    BoolType,
    DateType,
    DecimalType,
    NumberType,
    TextType,
    is_int,
    is_real,
)
from reqlang.language.types.times import DURATION, TIMESTAMP, DurationType, TimestampType

__all__ = [
    "BOOL",
    "COUNT",
    "DATE",
    "DURATION",
    "INT",
    "REAL",
    "SCALARS",
    "TEXT",
    "TIMESTAMP",
    "BoolType",
    "DateType",
    "DecimalType",
    "DurationType",
    "EnumType",
    "Field",
    "GivenRow",
    "Labels",
    "Member",
    "Number",
    "NumberType",
    "RankingType",
    "RecordType",
    "RowType",
    "SeqType",
    "SetType",
    "Storage",
    "Table",
    "TextType",
    "TimestampType",
    "Type",
    "Value",
    "depth_and_size",
    "has_any_length",
    "is_int",
    "is_nested",
    "is_real",
    "item_of",
]
