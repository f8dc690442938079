"""What every type says of itself."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reqlang.wording import given
from reqlang_solvers.terms import Extent

# Its Python type follows from the `Type` that always travels with it, which mypy cannot see.
Value: TypeAlias = Any
Number: TypeAlias = int | Fraction
Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Checked: TypeAlias = tuple[Array, list[Mask]]  # A row is valid where every mask holds.


class BadValue(Exception):
    """A value does not fit its type. `str()` is a clause that says why."""


class OutOfRange(BadValue):
    """`value` is right but for a range: a number, or a set or sequence of numbers."""

    def __init__(self, message: str, value: Value = None) -> None:
        super().__init__(message)
        self.value = value


class Storage(enum.Enum):
    """The form of a type's values. It is all that the evaluators and lowering know of a type."""

    TRUTH = "a bool"
    NUMBER = "an int or a Fraction"
    CODE = "a member's position"
    TEXT = "a str"
    ITEMS = "a frozenset or a tuple"


class Type:
    """A type. The defaults suit one that is stored as a whole number, and never repaired.

    Such a type must give `spelling`, `example`, `read` and `public`. Its values are ordered as
    they are stored. No method is given an unknown value.
    """

    # In a rule file.

    ordered: ClassVar[bool] = True  # It has `<`.
    repairable: ClassVar[bool] = False  # A repair may change it. For a collection, ask its item.
    literal_help: ClassVar[str | None] = None  # For one who compares it with another type.
    sum_help: ClassVar[str | None] = None  # What `plus` allows, if it is no number and allows any.

    @property
    def spelling(self) -> str:
        """The type as a rule file names it."""
        raise NotImplementedError

    @property
    def other_spellings(self) -> Sequence[str]:
        """Its names in other languages, for which this one is suggested."""
        return ()

    @property
    def noun(self) -> str:
        """A value of the type, in a sentence."""
        return f"a {self.spelling}"

    @property
    def can_be_key(self) -> bool:
        """Whether a table's rows can be known by it."""
        return False

    def plus(self, sign: str, other: Type) -> Type | None:
        """The type of `self + other` or `self - other`, which works on the stored numbers."""
        return None

    # Reading.

    @property
    def dtypes(self) -> str:
        """The kinds of NumPy dtype that may hold a value of this type."""
        return "biufMm"

    @property
    def textual(self) -> bool:
        """Whether users give it as text, so that a file's cell is taken as it stands."""
        return False

    @property
    def cell_option(self) -> str | None:
        """The reading option that settles how a file spells it: "decimal" or "dates"."""
        return None

    @property
    def written_as(self) -> Type:
        """The type whose spellings it has: its own, or that of its members or keys."""
        return self

    def read(self, value: Any) -> Value:
        """From one of Python's own values. Raises `BadValue`.

        This defines what the type accepts. It also takes `str()` of a public value for which JSON
        has no form.
        """
        raise NotImplementedError

    def read_array(self, values: Array) -> Checked | None:
        """`read` for an array of one of `dtypes`, or `None` to have it done value by value."""
        return None

    def read_cell(self, text: str) -> object:
        """What a file's cell stands for, for `read`. Text that spells no value stays text."""
        return text

    # Writing.

    @property
    def example(self) -> object:
        """Any public value, from which a written column takes its dtype."""
        raise NotImplementedError

    def public(self, value: Value) -> object:
        """The value as users get it."""
        return value

    def public_array(self, values: Array) -> Array:
        """`public` for a column, sharing no memory. Unknown rows hold 0."""
        return np.fromiter(map(self.public, values.tolist()), dtype=object, count=len(values))

    def show(self, value: Value) -> str:
        """The value in a message, cut short if it is long."""
        return given(self.public(value))

    def json_schema(self) -> dict[str, Any]:
        """The JSON Schema of a single value. `data/schemas.py` has those of collections."""
        return {"type": "string"}

    def json_enum(self, members: Sequence[object]) -> dict[str, Any]:
        """The JSON Schema of just these public values."""
        written = [member if isinstance(member, int) else str(member) for member in members]
        return {"type": self.json_schema()["type"], "enum": written}

    # Evaluating and lowering.

    storage: ClassVar[Storage] = Storage.NUMBER
    # For a stored number that is not the value itself: a sentence on `{name}` for exported
    # formulas, and the values that a witness should prefer, the plainest first.
    storage_note: ClassVar[str | None] = None
    usual_values: ClassVar[Sequence[Sequence[int]]] = ()

    @property
    def places(self) -> int | None:
        """For a number that is not whole, the decimal places that it is limited to, if any."""
        return None

    @property
    def scale(self) -> int:
        """With `places`, a solver counts the number in steps of 1 over this."""
        return int(10 ** (self.places or 0))

    @property
    def extent(self) -> Extent:
        """Whether the stored number is whole, and its bounds."""
        return Extent(True)


@dataclass(frozen=True, eq=False)
class Field:
    """A declared name that data fills: an input, an output, or a column of a table."""

    name: str
    type: Type
    optional: bool = False


def within(values: Array, low: float | None, high: float | None) -> list[Mask]:
    """Most columns are clean, and a minimum costs less than a mask. NaN is never within."""
    masks = []
    if low is not None and not values.min().item() >= low:
        masks.append(values >= low)
    if high is not None and not values.max().item() <= high:
        masks.append(values <= high)
    return masks
