"""Declared types, and the exact value that a Python object has under each.

Values are bools, ints, Fractions, NFC strings, day numbers, members, frozensets and tuples.
`None` is unknown. Nothing in this folder imports the product.
"""

import datetime
import functools
import math
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Kind:
    tag: str  # bool, int, real, text, date, enum, row, set or seq
    text: str  # As a rule file writes it.
    low: int | Fraction | None = None
    high: int | Fraction | None = None
    members: tuple = ()
    item: "Kind | None" = None
    length: int | None = None
    table: "Table | None" = None
    places: int | None = None  # Of a real that is a `decimal`.

    @property
    def labelled(self):
        """Whether its values are members that a rule can name."""
        return self.tag == "enum" or (self.tag == "row" and self.table.keyed)

    @property
    def whole(self):
        return self.tag == "int" or (self.labelled and isinstance(self.members[0], int))


@dataclass(frozen=True)
class Declared:
    name: str
    kind: Kind
    optional: bool = False


@dataclass(eq=False)
class Table:
    name: str
    keyed: bool
    columns: list[Declared] = field(default_factory=list)
    given: list[dict] = field(default_factory=list)  # The rows as a caller passes them.
    rows: dict = field(default_factory=dict)  # Exact rows by key, or by position without keys.


BOOL, INT, REAL, TEXT, DATE = (Kind(tag, tag) for tag in ("bool", "int", "real", "text", "date"))


def bounded(tag, low, high):
    """A number type whose ends are written as given. An empty end is open."""
    ends = [None if end == "" else Fraction(str(end)) for end in (low, high)]
    return Kind(tag, f"{tag} in {low}..{high}", *ends)


def decimal(places):
    return Kind("real", f"decimal({places})", places=places)


def set_of(item):
    return Kind("set", f"set of {item.text}", item=item)


def seq_of(item, length=None):
    size = "" if length is None else f"[{length}]"
    return Kind("seq", f"seq{size} of {item.text}", item=item, length=length)


def fits(kind, wanted):
    """Whether an expression of one kind may stand where another is wanted."""
    match wanted.tag:
        case "int":
            return kind.whole
        case "real":
            return kind.whole or kind.tag == "real"
        case "set" | "seq":
            return (kind.tag, kind.item, kind.length) == (wanted.tag, wanted.item, wanted.length)
    return kind is wanted


class Unfit(Exception):
    """A value does not fit its declaration."""


def require(condition):
    if not condition:
        raise Unfit


def is_missing(given):
    return given is None or (isinstance(given, float | np.floating) and math.isnan(given))


def exact_number(given):
    require(isinstance(given, int | float | np.number | Decimal | Fraction))
    require(not isinstance(given, float | np.floating) or math.isfinite(given))
    return _spelt(str(given))  # A number is the decimal that it prints as.


@functools.lru_cache(maxsize=4096)
def _spelt(digits):
    number = Fraction(digits)
    return int(number) if number.denominator == 1 else number


def exact_date(given):
    require(isinstance(given, str | datetime.date))
    try:
        return datetime.date.fromisoformat(str(given)).toordinal()
    except ValueError:
        raise Unfit from None


def exact(kind, given):
    """The value of a Python object that must be present."""
    require(not is_missing(given))
    match kind.tag:
        case "bool":
            require(given in (0, 1))
            return bool(given)
        case "int" | "real":
            number = exact_number(given)
            require(kind.tag == "real" or isinstance(number, int))
            require(kind.places is None or (number * 10**kind.places).denominator == 1)
            require(kind.low is None or number >= kind.low)
            require(kind.high is None or number <= kind.high)
            return number
        case "text":
            require(isinstance(given, str))
            return unicodedata.normalize("NFC", given)
        case "date":
            return exact_date(given)
        case "enum" | "row":
            member = exact(INT if kind.whole else TEXT, given)
            require(member in kind.members)
            return member
    require(isinstance(given, list | tuple | set | frozenset))
    items = tuple(exact(kind.item, item) for item in given)
    require(kind.length in (None, len(items)))
    return frozenset(items) if kind.tag == "set" else items


def read(declarations, record):
    """A record's exact values by name, and the names of those that are bad, and so unknown."""
    values, bad = {}, []
    for declared in declarations:
        given = record.get(declared.name)
        try:
            values[declared.name] = exact(declared.kind, given)
        except Unfit:
            values[declared.name] = None
            if not (declared.optional and is_missing(given)):
                bad.append(declared.name)
    return values, bad
