"""The solver variables that stand for outputs, and the way back from their values to a y."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from reqlang.errors import UnsupportedError
from reqlang.language import program
from reqlang.language.types import (
    Labels,
    NumberType,
    SeqType,
    SetType,
    Storage,
    Type,
    Value,
)
from reqlang.lowering.symbolic import Collection, Fixed, Numeric, Symbolic, Tabled
from reqlang.scores.layout import MAX_CHOICE
from reqlang.wording import named
from reqlang_solvers.formula import TRUE, Choice, among
from reqlang_solvers.terms import Extent, Number, Variable, linear, simplest, term_of


@dataclass(frozen=True)
class _Unknown:
    value: Symbolic
    read: Callable[[Iterator[int]], Value]  # Takes the values of its variables.


def few_values(kind: Type) -> range | None:
    """The values of an `int` that has few enough of them."""
    match kind:
        case NumberType(True, low, high) if low is not None and high is not None:
            return range(int(low), int(high) + 1) if high - low < MAX_CHOICE else None
    return None


class Unknowns:
    """The solver's `variables` for some outputs, in the order that defines the smallest y.

    With `listed`, each `int` that has `few_values` is a `Choice` rather than a `Number`.
    `lengths` are those of the sequences among the outputs.
    """

    def __init__(
        self, outputs: Sequence[program.Variable], lengths: Sequence[int], listed: bool
    ) -> None:
        self.listed = listed
        self._lengths = iter(lengths)
        self.owners: dict[Variable, program.Variable] = {}
        self._unknowns = [self._declare(output, output.type) for output in outputs]
        self.variables = list(self.owners)
        self.values = {o: u.value for o, u in zip(outputs, self._unknowns, strict=True)}

    def read(self, values: Iterable[int]) -> tuple[Value, ...]:
        remaining = iter(values)
        return tuple(unknown.read(remaining) for unknown in self._unknowns)

    def name(self, variable: Variable) -> str:
        return named(self.owners[variable].name)

    def _choice(self, output: program.Variable, size: int) -> Choice:
        choice = Choice(len(self.owners), size)
        self.owners[choice] = output
        return choice

    def _one_of(self, output: program.Variable, values: Sequence[Value]) -> _Unknown:
        tabled = Tabled(self._choice(output, len(values)), values)
        return _Unknown(tabled, lambda found: values[next(found)])

    def _declare(self, output: program.Variable, kind: Type) -> _Unknown:
        match kind:
            case Type(storage=Storage.TRUTH):
                return self._one_of(output, (False, True))
            case Labels():
                return self._one_of(output, range(kind.size))
            case NumberType(places=int(), scale=scale):
                ends = (None if end is None else int(end * scale) for end in kind.extent[1:])
                steps = Number(len(self.owners), Extent(True, *ends))
                self.owners[steps] = output
                value = Numeric(linear(0, [(steps, simplest(Fraction(1, scale)))]))
                return _Unknown(value, lambda found: simplest(Fraction(next(found), scale)))
            case Type(storage=Storage.NUMBER, repairable=True):
                if self.listed and (values := few_values(kind)) is not None:
                    return self._one_of(output, values)
                number = Number(len(self.owners), kind.extent)
                self.owners[number] = output
                return _Unknown(Numeric(term_of(number)), next)
            case SetType(Labels() as labels):
                codes = range(labels.size)
                members = [(among(self._choice(output, 2), 0b10), Fixed(code)) for code in codes]
                return _Unknown(
                    Collection(members), lambda found: frozenset([c for c in codes if next(found)])
                )
            case SeqType(item):
                items = [self._declare(output, item) for _ in range(next(self._lengths))]
                return _Unknown(
                    Collection([(TRUE, unknown.value) for unknown in items]),
                    lambda found: tuple([unknown.read(found) for unknown in items]),
                )
        raise UnsupportedError(
            f"a solver cannot search for {named(output.name)}, which is a {output.type.spelling}; "
            "pass `candidates` to choose among"
        )
