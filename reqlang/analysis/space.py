"""Solver variables for every input and output of one program, or of two that are compared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from reqlang.analysis.assertions import Assertion
from reqlang.analysis.nested import NestedSlots, leaf_types, truncated_paths
from reqlang.analysis.point_solver import PointSolver, one_of
from reqlang.analysis.representatives import MAX_COMPLETE, Representatives, all_values, is_open_set
from reqlang.analysis.sample_points import may_overflow, sample_points
from reqlang.analysis.shrinking import simplest_point
from reqlang.analysis.slots import MAX_ITEMS, Slot, Slots, family, fit
from reqlang.data.records import RecordReader
from reqlang.errors import UnsupportedError
from reqlang.language.program import Node, Program, Variable, walk
from reqlang.language.shapes import Items, Leaf, NestedField, Shape, parts_of
from reqlang.language.types import (
    BOOL,
    TEXT,
    SeqType,
    TimestampType,
    Type,
    Value,
    has_any_length,
    is_real,
    item_of,
)
from reqlang.lowering.scope import Scope
from reqlang.lowering.symbolic import (
    CannotLower,
    Condition,
    Fixed,
    InexactDistance,
    RangeTooWide,
    Symbolic,
)
from reqlang.wording import counted, named
from reqlang_grammar import quote_name
from reqlang_solvers import terms
from reqlang_solvers.formula import Formula, conjoin, either, negate
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Point

_ALWAYS_LISTED = 16  # An `int` with this few values is a choice even beside reals.
_MAX_LISTED = 1024
UNCONFIRMED = "the evaluator did not confirm the case that the solver found"


@dataclass(frozen=True)
class Witness:
    """`x` and `y` give `None` for a value that the program's declaration does not admit."""

    values: dict[str, Any]  # By name, as users write them.
    point: Point
    internal: Mapping[Variable, Value]

    def x(self, program: Program) -> list[Value]:
        return [self.internal[variable] for variable in program.inputs]

    def y(self, program: Program) -> tuple[Value, ...]:
        return tuple([self.internal[variable] for variable in program.outputs])


class Space:
    """All the pairs (x, y) that are searched, and the rules' conditions as formulas over them.

    Names are matched across the programs, and one that a program lacks may be missing.

    `claims` are conditions other than the rules and assumptions that will be asked about.
    `check` is called as conditions are lowered, and may raise to stop the work.
    With `at_points`, a sequence that a distance measures has only a few values, and so a formula.
    `few_texts` does the same to text that a rule looks inside.
    """

    def __init__(
        self,
        programs: Sequence[Program],
        *,
        max_length: int = 4,
        claims: Sequence[Node] = (),
        check: Callable[[], None] = lambda: None,
        at_points: bool = False,
        few_texts: bool = False,
    ) -> None:
        self.max_length = max_length
        self._programs = programs
        self._declared: dict[str, list[Variable]] = {}
        self._nested: dict[str, list[NestedField]] = {}
        self._roles: dict[str, str] = {}
        self._match_names()
        self._kinds = {name: [v.type for v in each] for name, each in self._declared.items()}
        for name, kinds in self._kinds.items():
            _refuse_incomparable(name, kinds, max_length)
        for fields in self._nested.values():
            self._kinds |= leaf_types(fields, max_length)
        _refuse_mixed_zones(kind for kinds in self._kinds.values() for kind in kinds)
        self._fields = [field for fields in self._nested.values() for field in fields]
        self._truncated = dict(
            pair for f in self._fields for pair in truncated_paths(f.shape, max_length)
        )
        rules = (rule for p in programs for rule in p.assumptions + p.rules)
        roots = [*(rule.condition for rule in rules), *claims]
        nodes = list(walk(roots))
        self._representatives = Representatives(nodes, self._kinds, max_length, few_texts)
        self.points = sample_points(nodes, max_length) if at_points else {}

        self.strings = self._representatives.strings  # The names whose text has no codes.

        finite = all(map(_is_finite, self._kinds.values()))
        self._all_slots = Slots(
            self._representatives, max_length, _MAX_LISTED if finite else _ALWAYS_LISTED
        )
        self._slots: dict[str, Slot] = {}
        self._parts = NestedSlots(self._all_slots, self._nested, max_length)
        self.names = self._all_slots.names
        self.meanings = self._all_slots.meanings  # What each value of a choice stands for.
        self.inputs = self._declare("input")
        self.outputs = self._declare("output")
        self.variables = self.inputs + self.outputs

        self._fits: dict[Variable, Formula] = {}
        self._scope = Scope(self._view(), {}, check)
        self._conditions: dict[Node, Condition] = {}
        self._latest: tuple[Program, tuple[Value, ...], Scope] | None = None

    def _match_names(self) -> None:
        inputs = [variable for program in self._programs for variable in program.inputs]
        outputs = [variable for program in self._programs for variable in program.outputs]
        for variable in inputs + outputs:
            owner = variable.owner
            self._roles.setdefault((owner or variable).name, variable.role)
            if not isinstance(owner, NestedField):
                self._declared.setdefault(variable.name, []).append(variable)
            elif owner not in self._nested.setdefault(owner.name, []):
                self._nested[owner.name].append(owner)
        for name in self._nested.keys() & self._declared.keys():
            raise UnsupportedError(
                f"{named(name)} is nested or optional in only one, so its values cannot be compared"
            )

    def _declare(self, role: str) -> list[terms.Variable]:
        """Make the solver variables of the inputs, or of the outputs."""
        before = len(self.names)
        for name in (name for name, own in self._roles.items() if own == role):
            if name in self._nested:
                self._parts.declare(name, len(self._nested[name]) < len(self._programs))
            else:
                each = self._declared[name]
                optional = len(each) < len(self._programs) or any(v.optional for v in each)
                self._slots[name] = self._all_slots.declare(
                    name, quote_name(name), self._kinds[name], optional, self.points.get(name)
                )
        return list(self.names)[before:]

    def _view(self) -> dict[Variable, Symbolic]:
        """The value of each variable of the programs. When that is valid goes into `_fits`."""
        values: dict[Variable, Symbolic] = {}
        for name, slot in self._slots.items():
            for variable in self._declared[name]:
                values[variable], fits = slot.view(variable.type)
                self._fits[variable] = (
                    either(fits, negate(slot.present)) if variable.optional else fits
                )
        for field in self._fields:
            leaves, fits = self._parts.view(field)
            values |= leaves
            self._fits |= dict.fromkeys(leaves, fits)
        return values

    def fits(self, variables: Iterable[Variable]) -> Formula:
        """Whether the values of these inputs and outputs are as they are declared."""
        return conjoin(self._fits[variable] for variable in variables)

    def valid_y(self, program: Program) -> Formula:
        return self.fits(program.outputs)

    @cached_property
    def no_overflow(self) -> Formula:
        """That no sequence is at a point which is there only to make a distance overflow."""
        return conjoin(
            self._all_slots.where(choice, lambda v: not (isinstance(v, list) and may_overflow(v)))
            for choice in (self.meanings if self.points else ())
        )

    def unused_are_zero(self) -> Formula:
        """With this, a pair has one model: variables that play no part in it have no choice."""
        return self._all_slots.unused_are_zero()

    def formula(self, assertion: Assertion) -> Formula:
        """Raises as `condition` does."""
        condition = self.condition(assertion.node)
        formula = condition.true if assertion.value else condition.false
        return formula if assertion.holds else negate(formula)

    def condition(self, node: Node) -> Condition:
        """Raises `UnsupportedError`, whose text is the reason, if no formula says this."""
        if node not in self._conditions:
            self._conditions[node] = _lowered(node, self._scope)
        return self._conditions[node]

    def condition_at(self, node: Node, program: Program, y: Sequence[Value]) -> Condition:
        """The condition with the outputs fixed. Calls for one y in a row share their work."""
        if self._latest is None or self._latest[:2] != (program, tuple(y)):
            fixed = dict(zip(program.outputs, map(Fixed, y), strict=True))
            self._latest = program, tuple(y), self._scope.inner(fixed)
        return _lowered(node, self._latest[2])

    def condition_for(self, node: Node, program: Program, x: Sequence[Value]) -> Condition:
        """The condition with the inputs fixed, so that the evaluator gives what reads only them."""
        fixed = dict(zip(program.inputs, map(Fixed, x), strict=True))
        return _lowered(node, self._scope.inner(fixed))

    def pin(self, point: Point, variables: Iterable[terms.Variable]) -> Formula:
        return conjoin(one_of(variable, [point[variable]]) for variable in variables)

    @cached_property
    def limits_of_declarations(self) -> tuple[str, ...]:
        """The limits that could hide a difference between two declarations of one name."""
        changed = [n for n, kinds in self._kinds.items() if len({*map(_signature, kinds)}) > 1]
        limits = [s for n in changed if n in self._declared for s in self._limits_on(n, True)]
        for fields in self._nested.values():
            if len({_outline(field.shape) for field in fields}) > 1:
                limits += (s for f in fields for v in f.variables for s in self.limits_of(v))
        return tuple(dict.fromkeys(limits))

    def limits_of(self, node: Node) -> tuple[str, ...]:
        """Sentences that say how far the values which the node reads are covered."""
        names = sorted(variable.name for variable in node.free)
        paths = sorted(
            {self._truncated[variable] for variable in node.free & self._truncated.keys()}
        )
        limits = (sentence for name in names for sentence in self._limits_on(name))
        return *map(self._only_up_to, paths), *limits

    def length_limits(self, variables: Iterable[Variable]) -> list[str]:
        """The sequences that are these variables or hold them, and are not covered whole."""
        names = (
            self._truncated.get(v) if v.owner else has_any_length(v.type) and quote_name(v.name)
            for v in variables
        )
        return [name for name in dict.fromkeys(names) if name]

    def _only_up_to(self, name: str) -> str:
        return f"{named(name)} was checked only up to {counted(self.max_length, 'item')}"

    def _is_truncated(self, kind: Type) -> bool:
        return (
            isinstance(kind, SeqType) and kind.length is None and kind.bounds[1] > self.max_length
        )

    def is_exact(self, node: Node) -> bool:
        """Whether conditions like this have a model here whenever they have one at all."""
        if any(v in self._truncated if v.owner else self._is_truncated(v.type) for v in node.free):
            return False
        if any(variable.name in self.points for variable in node.free):
            return False
        return not self._representatives.inexact or self._representatives.inexact.isdisjoint(
            walk([node])
        )

    def is_exact_for_one_x(self, node: Node) -> bool:
        """Like `is_exact`, for `condition_for`."""
        inexact = self._representatives.inexact.intersection(walk([node]))
        return all(v.role == "input" for part in inexact for v in part.free) and all(
            self.is_exact(v) for v in node.free if v.role == "output"
        )

    def _limits_on(self, name: str, changed: bool = False) -> Iterable[str]:
        kinds = self._kinds.get(name, [])
        if name in self.points:
            yield f"{named(name)} was checked only at {counted(len(self.points[name]), 'point')}"
        elif name in self._declared and any(map(self._is_truncated, kinds)):
            yield self._only_up_to(name)
        sampled = changed and any(map(is_open_set, kinds)) and not all_values(kinds, MAX_COMPLETE)
        textual = name in self._representatives.texts
        if limit := self._representatives.limits.get(name):
            yield f"{named(name)} was checked only {limit}"
        elif sampled and not textual:
            yield f"{named(name)} was checked only {self._representatives.sample_of(name)}"

    def solver(self, budget: Budget) -> PointSolver:
        return PointSolver(self.variables, budget)

    def witness(
        self,
        formulas: Iterable[Formula],
        budget: Budget,
        *,
        outputs: bool = True,
        for_every_y: Formula | None = None,
    ) -> Witness | None:
        """A simple case in which the formulas hold, for the caller to confirm with the evaluator.

        `None` if there is none, and `GaveUp` is raised if that is undecided.
        The inputs also make `for_every_y` hold, whatever the outputs are.
        """
        shown = set(self.variables if outputs else self.inputs)
        always = None if for_every_y is None else (self.outputs, for_every_y)
        point = simplest_point(self._all_slots, list(formulas), shown, budget, always)
        return None if point is None else self.read(point, outputs=outputs)

    def read(self, point: Point, *, outputs: bool = True) -> Witness:
        """A model as it stands. Its `x` and `y` are exact, even where no double is."""
        values: dict[str, Value] = {}
        internal: dict[Variable, Value] = {}
        for name, slot in self._slots.items():
            value, each = slot.read(point), self._declared[name]
            internal |= {variable: fit(variable.type, value) for variable in each}
            if outputs or each[0].role == "input":
                real = any(is_real(item_of(kind)) for kind in self._kinds[name])
                values[name] = _in_doubles(value) if real else value
        if self._nested:
            exact = {name: slot.read(point) for name, slot in self._slots.items()}
            exact |= {name: self._parts.read(name, point) for name in self._nested}
            for program in self._programs:
                declared = program.inputs + program.outputs
                internal |= zip(declared, RecordReader(declared).read(exact)[0], strict=True)
            values = {
                name: values[name] if name in values else _nested_in_doubles(exact[name])
                for name, role in self._roles.items()
                if outputs or role == "input"
            }
        return Witness(values, point, internal)


def _lowered(node: Node, scope: Scope) -> Condition:
    try:
        return scope.condition(node)
    except RangeTooWide as error:  # Here an input is as open as an output.
        reason = f"one of its ranges depends on a variable, and may pass {error.limit:,} numbers"
    except InexactDistance as error:
        reason = f"`{error.function}` has no exact formula"
    except CannotLower as error:
        reason = str(error)
    raise UnsupportedError(reason)


def _refuse_incomparable(name: str, kinds: Sequence[Type], max_length: int) -> None:
    if len({*map(family, kinds)}) > 1:
        old, new = (named(kind.spelling) for kind in kinds)
        raise UnsupportedError(
            f"{named(name)} changed from {old} to {new}, so its values cannot be compared"
        )
    if max_length > MAX_ITEMS and any(map(has_any_length, kinds)):
        raise UnsupportedError(f"sequences can be analysed only up to {MAX_ITEMS:,} items")


def _refuse_mixed_zones(kinds: Iterable[Type]) -> None:
    items = (item_of(kind).written_as for kind in kinds)
    if len(zones := {t.zone.name for t in items if isinstance(t, TimestampType)}) > 1:
        raise UnsupportedError(
            f"the rules have the zones {' and '.join(sorted(zones))}, so a local time is "
            "another instant in each, and they cannot be compared"
        )


def _signature(kind: Type) -> object:
    """Equal for types that have the same values, in whichever program."""
    item = item_of(kind)
    return getattr(kind, "bounds", None), frozenset(getattr(item, "members", [item]))


def _outline(shape: Shape) -> object:
    """Like `_signature`, for a nested value."""
    if isinstance(shape, Leaf):
        return shape.path, _signature(shape.type)
    rows = shape.type.rows if isinstance(shape, Items) else None
    own = getattr(shape.type, "bounds", None), rows and rows.table.keyed
    return type(shape), own, frozenset(map(_outline, parts_of(shape)))


def _nested_in_doubles(value: Value) -> Value:
    """A nested value with doubles for its fractions."""
    if isinstance(value, dict):
        return {name: _nested_in_doubles(part) for name, part in value.items()}
    if isinstance(value, list):
        return [*map(_nested_in_doubles, value)]
    return _in_doubles(value) if isinstance(value, Fraction) else value


def _is_finite(kinds: Sequence[Type]) -> bool:
    """Whether choices alone can stand for these types."""
    listed = any(item_of(kind) in (BOOL, TEXT) or is_open_set(kind) for kind in kinds)
    return listed or all_values(kinds, _MAX_LISTED) is not None


def _in_doubles(value: Value) -> Value:
    if isinstance(value, list):
        return [*map(_in_doubles, value)]
    with suppress(OverflowError):
        return None if value is None else float(value)
    return value
