"""The options for reading data files, for what a file does not show by itself."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Number

from reqlang.errors import DataError
from reqlang.wording import given, listed, named, quoted
from reqlang_grammar import compose

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet", "xlsx", "xls", "ods")
DECIMALS = (".", ",")
DATE_ORDERS = ("dmy", "mdy", "ymd")
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "pipe", ",": "comma"}
_SEPARATORS = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}


class OptionError(DataError):
    """A file cannot be read as it is, and the message names a reading option that would help."""


class CellText(str):
    """A constant from the command line, which is read as a file's cell and not as a value."""


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    decimal: str | None = None
    dates: str | None = None
    years_from: int | None = None
    format: str | None = None
    columns: Mapping[str, str | int] | None = field(default=None, hash=False)
    strict: bool = False
    id: str | None = field(default=None, kw_only=True)  # The column that names a report's rows.
    no_header: bool = False
    skip_footer: int = 0
    ragged: bool = False
    missing: Sequence[str] = ()  # More spellings of a missing cell. It is kept as a tuple.
    query: str | None = None
    constants: Mapping[str, object] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        for name, allowed in (("decimal", DECIMALS), ("dates", DATE_ORDERS), ("format", FORMATS)):
            value = getattr(self, name)
            _expect(
                value in (None, *allowed), name, f"one of {listed(map(quoted, allowed))}", value
            )
        line, year, sheet = self.header_line, self.years_from, self.sheet
        _expect(line is None or _is_count(line), "header_line", "a line number from 1", line)
        in_range = year is None or (_is_count(year) and 100 <= year <= 9900)
        _expect(in_range, "years_from", "a year such as 1950", year)
        _expect(sheet is None or _is_key(sheet), "sheet", "a name, or a position from 1", sheet)
        _expect(isinstance(self.id, str | None), "id", "the name of a column", self.id)
        for name in ("strict", "no_header", "ragged"):
            _expect(type(getattr(self, name)) is bool, name, "True or False", getattr(self, name))
        _expect(not (self.no_header and line), "header_line", "absent with `no_header`", line)
        footer = self.skip_footer
        _expect(type(footer) is int and footer >= 0, "skip_footer", "a number of lines", footer)
        object.__setattr__(self, "missing", _marks(self.missing))
        stated = self.query is None or (isinstance(self.query, str) and bool(self.query.strip()))
        _expect(stated, "query", "a SELECT statement", self.query)
        object.__setattr__(self, "constants", _constants(self.constants))
        if self.separator is not None:
            mark = _SEPARATORS.get(str(self.separator), self.separator)
            single = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
            usable = single and not mark.isalnum() and mark not in '"\r\n\0'
            _expect(usable, "separator", 'one ASCII mark such as ";", or "tab"', mark)
            object.__setattr__(self, "separator", mark)
        if self.encoding is not None:
            wanted = 'an encoding such as "utf-8" or "cp1250"'
            _expect(_is_encoding(self.encoding), "encoding", wanted, self.encoding)
        if self.columns is not None:
            wanted = "a mapping from names to headers, or to positions from 1"
            _expect(isinstance(self.columns, Mapping), "columns", wanted, self.columns)
            for name, header in self.columns.items():
                _expect(isinstance(name, str) and _is_key(header), "columns", wanted, header)
            object.__setattr__(self, "columns", dict(self.columns))

    def doubt(self, place: str, note: str) -> str:
        """A note on something that may have been misread. Under `strict` it is refused."""
        if self.strict:
            raise DataError(f"{place}: {note}")
        return note


def advice(option: str, *values: str | int) -> str:
    """How to give an option, on the command line and in Python."""
    flag = "--" + option.replace("_", "-")
    if not values:
        return f"pass {flag} (in Python, {option}=True)"
    words = (str(v) if str(v).replace("-", "").isalnum() else quoted(str(v)) for v in values)
    flags = " or ".join(f"{flag} {word}" for word in words)
    return f"pass {flags} (in Python, {option}={given(values[0])})"


def _expect(holds: bool, option: str, wanted: str, value: object) -> None:
    if not holds:
        raise DataError(f"expected `{option}` to be {wanted}, got {given(value)}")


def _marks(missing: object) -> tuple[str, ...]:
    marks = [missing]
    if isinstance(missing, Collection) and not isinstance(missing, str | bytes):
        marks = list(missing)
    for mark in marks:
        usable = isinstance(mark, str | Number) and not isinstance(mark, bool)
        _expect(usable, "missing", 'a list of strings or numbers such as ["-", -999]', mark)
    return tuple(str(mark).strip() for mark in marks)


def _constants(constants: object) -> dict[str, object]:
    constants = {} if constants is None else constants
    wanted = "a mapping from the names of inputs to values"
    _expect(isinstance(constants, Mapping), "constants", wanted, constants)
    assert isinstance(constants, Mapping)
    values: dict[str, object] = {}
    for name, value in constants.items():
        _expect(isinstance(name, str), "constants", wanted, name)
        if compose(name) in values:
            raise DataError(f"the constant {named(name)} is given twice")
        values[compose(name)] = list(value) if isinstance(value, Iterator) else value
    return values


def _is_count(value: object) -> bool:
    return type(value) is int and value > 0


def _is_key(value: object) -> bool:
    return isinstance(value, str) or _is_count(value)


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name).decode(name, "replace")
    except (LookupError, TypeError, ValueError):
        return False
    return True
