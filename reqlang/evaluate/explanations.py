"""Says why a rule does not hold: the values involved, and the rows of a table it applies to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from reqlang.data.columns import Column, code_run
from reqlang.data.rebuild import Rebuilder
from reqlang.data.values import show
from reqlang.evaluate.causes import Cause, in_words
from reqlang.evaluate.columns import ColumnEvaluator, Frame
from reqlang.evaluate.row import compile_node
from reqlang.language.limits import MAX_RANGE, MAX_STEPS
from reqlang.language.program import Fold, Lookup, Node, Or, Range, Reduction, Rule, Variable, walk
from reqlang.language.shapes import Leaf, NestedField, leaves_of, shown_by
from reqlang.language.types import RowType, Table, Value
from reqlang.wording import listed, named
from reqlang_grammar import printable, quote_name

INVALID = "invalid"


def involved(
    rule: Rule,
    values: Mapping[Variable, Value],
    invalid: Mapping[str, str] | None = None,
    *,
    only: frozenset[Variable] | None = None,
) -> dict[str, str]:
    """The inputs and then the outputs that a rule reads, each as a rule file would write it.

    `invalid` is what to show for the values that do not fit their declarations. `only` are the
    variables to show, where a rule also reads others.
    """
    return _shown(rule.condition.free if only is None else only, values, invalid or {})


def equations(
    variables: frozenset[Variable], values: Mapping[Variable, Value], invalid: Iterable[str] = ()
) -> list[str]:
    """`name = value` for each."""
    read = _shown(variables, values, dict.fromkeys(invalid, INVALID))
    paths = {variable.name for variable in variables if variable.owner}
    return [f"{n if n in paths else quote_name(n)} = {value}" for n, value in read.items()]


def _shown(
    variables: Iterable[Variable], values: Mapping[Variable, Value], invalid: Mapping[str, str]
) -> dict[str, str]:
    read = sorted(variables, key=lambda v: (v.role, v.name))
    if any(variable.owner for variable in read):  # Long inputs would crowd the answer out.
        read.sort(key=lambda variable: variable.role == "input")
    shown = {}
    rebuilder = Rebuilder.of(values)
    for variable in read:
        name, owner = variable.name, variable.owner
        if not isinstance(owner, NestedField):
            shown[name] = invalid.get(name) or show(variable.type, values.get(variable))
        elif owner.name in invalid:
            shown[owner.name] = invalid[owner.name]
        elif (part := shown_by(owner.shape, variable)) and (
            isinstance(part, Leaf) or not any(leaf.variable in read for leaf in leaves_of(part))
        ):  # A length goes without saying if the items are shown.
            shown[name] = rebuilder.shown(owner.shape, part)
    return shown


def why_not(
    rule: Rule, verdict: bool | None, values: Mapping[Variable, Value], invalid: Iterable[str] = ()
) -> str:
    text = "is unknown" if verdict is None else "does not hold"
    if shown := equations(rule.condition.free, values, invalid):
        text += f" for {listed(shown)}"
    if verdict is None and _has_unknown_range(rule, values):
        text += (
            f" (a range has no known end, or is past the limit of {MAX_RANGE:,} members, "
            f"or of {MAX_STEPS:,} steps with the ranges inside it)"
        )
    cause = Cause.of(rule, values)
    if cause.is_hidden and str(cause):
        text += f" ({cause})"
    return printable(f"{text}: {message}" if (message := cause.message) else text)


def message_in(rule: Rule, frame: Frame) -> str | None:
    """The rule's message, with the values that it has in the frame's first row."""
    if not rule.template:
        return rule.message
    return "".join(
        part if isinstance(part, str) else in_words(part.type, frame.evaluate(part)[0])
        for part in rule.template
    )


def _has_unknown_range(rule: Rule, values: Mapping[Variable, Value]) -> bool:
    """Whether a range is unknown though nothing that it reads is missing."""
    known = {variable: value for variable, value in values.items() if value is not None}
    ranges = (n for n in walk([rule.condition]) if isinstance(n, Range) and n.free <= known.keys())
    return any(compile_node(node, list(known))(list(known.values())) is None for node in ranges)


def rows_involved(
    evaluator: ColumnEvaluator, rule: Rule, x: Mapping[Variable, Value]
) -> Iterator[str]:
    """A line for each `forall` over a table that has a filter. It evaluates nothing about y."""
    for fold in walk([rule.condition]):
        if not (isinstance(fold, Fold) and isinstance(fold.body, Or)):
            continue
        kind = fold.variable.type
        if (
            fold.reduction is Reduction.ALL
            and isinstance(kind, RowType)
            and isinstance(fold.items, Range)
        ):
            known = {*x, fold.variable}
            exemptions = [part for part in fold.body.operands if part.free <= known]
            demands = [part for part in fold.body.operands if not part.free <= known]
            if not exemptions or not demands:
                continue
            frame = evaluator.frame(1, {v: Column.of(v.type, [value]) for v, value in x.items()})
            frame = frame.bind({fold.variable: code_run(kind, 0, kind.size)})
            rows = np.flatnonzero(~np.any([frame.holds(part) for part in exemptions], axis=0))
            if len(rows):
                shown = _distinct(kind.table, rows.tolist(), fold.variable, demands)
                yield f"rule {named(rule.name)} applies to rows of {named(kind.name)}: {shown}"


def _distinct(table: Table, rows: list[int], variable: Variable, demands: list[Node]) -> str:
    """The first row for each demand that they make, and how many more make it."""
    read = {id(n.cells) for n in walk(demands) if isinstance(n, Lookup) and n.code is variable}
    fields = [field for field in table.fields if id(table.cells[field.name]) in read]
    groups: dict[tuple[Value, ...], list[int]] = {}
    for row in rows:
        demand = tuple(table.cells[field.name][row] for field in fields) or (row,)
        groups.setdefault(demand, []).append(row)

    def one(demand: tuple[Value, ...], alike: list[int]) -> str:
        names = listed(show(table.row_type, row) for row in alike[:3])
        names = f"{quote_name(table.fields[0].name)} {names}" if table.keys else names
        names += f" and {len(alike) - 3:,} more" * (len(alike) > 3)
        cells = (
            f"{quote_name(f.name)} = {show(f.type, v)}"
            for f, v in zip(fields, demand, strict=False)
        )
        return f"{names} ({listed(cells)})" if fields else names

    return printable(listed(one(*group) for group in groups.items()))
