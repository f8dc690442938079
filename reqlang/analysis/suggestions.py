"""For a rule that no example breaks, an example that breaks it alone."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from reqlang.analysis.assertions import passes
from reqlang.analysis.examples import ExampleResults, Suggestion, breakable, broken_by
from reqlang.analysis.space import UNCONFIRMED, Space
from reqlang.data.examples import ResolvedExample, read_examples
from reqlang.errors import RuleError, UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.build import Builder
from reqlang.language.program import Node, Relation, Rule
from reqlang.language.shapes import declared_fields
from reqlang.language.types import (
    DurationType,
    GivenRow,
    Labels,
    RankingType,
    RecordType,
    SeqType,
    SetType,
    Storage,
    TimestampType,
    Type,
    Value,
)
from reqlang.language.types.scalars import exact
from reqlang.language.types.times import UNITS
from reqlang.wording import listed, named
from reqlang_grammar import Source, SyntaxFault, parse, printable, quote_name, tree, unparse
from reqlang_solvers.formula import Formula
from reqlang_solvers.solver import Budget, GaveUp

_FARTHEST = 10**12  # No edge is sought between numbers that are further apart.
_MISSING = tree.MissingValue()


def with_suggestions(
    rules: RuleFile, results: ExampleResults, max_length: int, timeout: float | None
) -> ExampleResults:
    """`timeout` is for each rule."""
    if not results.unbroken:
        return results
    program = rules.program
    examples = read_examples(program, program.examples)
    passing = (e for e, result in zip(examples, results.examples, strict=True) if result.passed)
    base = next((example for example in passing if example.written.word == "passes"), None)
    rankings = (v.type.length or 0 for v in program.outputs if isinstance(v.type, RankingType))
    search = _Search(rules, base, max([max_length, *rankings]), timeout)
    found = []
    if base is None and len(results.unbroken) > 1 and (typical := search.suggest(None)).exists:
        found.append(typical)
        search.build_on_latest()
    by_name = breakable(program)
    found += (search.suggest(by_name[name]) for name in results.unbroken)
    if len(found) > len(results.unbroken) and not any(each.exists for each in found[1:]):
        del found[0]
    return replace(results, suggestions=tuple(found))


class _Search:
    def __init__(
        self, rules: RuleFile, base: ResolvedExample | None, max_length: int, timeout: float | None
    ) -> None:
        self._rules, self._program = rules, rules.program
        self._base = self._latest = base
        self._max_length, self._timeout = max_length, timeout
        self._fields = declared_fields(rules.program.inputs + rules.program.outputs)
        self._names = {example.name.text for example in rules.program.examples}
        self._budget = Budget(timeout)
        self._space: Space | None = None
        self._same: dict[Node, Node] = {}  # For a variable, that it has the base's value.

    def build_on_latest(self) -> None:
        self._base, self._space = self._latest, None

    def suggest(self, target: Rule | None) -> Suggestion:
        """With no target, an example that passes."""
        name = target.name if target else None
        self._budget = Budget(self._timeout)
        try:
            with self._budget.running():
                found = self._find(target)
        except (GaveUp, UnsupportedError) as reason:
            comment = f"# Whether a case breaks {named(name)} alone is undecided: {reason}"
            return Suggestion(name, None, printable(comment))
        finally:
            self._rules.queries.add(solver=self._budget.calls)
        if isinstance(found, str):
            return Suggestion(name, False, f"# No case breaks {named(name)} alone: {found}")
        self._latest = found
        self._names.add(found.written.name.text)
        return Suggestion(name, True, unparse(found.written))

    def _current_space(self) -> Space:
        if self._space is None:
            self._same = {} if self._base is None else dict(_equalities(self._base))
            claims = [*(rule.condition for rule in self._program.warnings), *self._same.values()]
            self._space = Space(
                [self._program],
                max_length=self._max_length,
                claims=claims,
                check=lambda: self._budget.check(),  # Each rule has its own budget.
            )
        return self._space

    def _find(self, target: Rule | None) -> ResolvedExample | str:
        """An example, or why there is none. Raises if that is undecided."""
        space, program = self._current_space(), self._program
        on_input = target is not None and target.kind == "assumption"
        others = program.assumptions + (() if on_input else program.rules)
        kept: dict[Formula, Rule] = {}
        skipped = []
        for rule in (rule for rule in others if rule is not target):
            try:
                kept[space.formula(passes(rule))] = rule
            except UnsupportedError as reason:  # The evaluator may still find that it holds.
                skipped.append(f"{named(rule.name)} cannot be analysed: {reason}")
        goal, preferences = [space.fits(program.inputs + program.outputs)], []
        if target is not None:
            goal.append(space.formula(passes(target).negated))
            # A rule that is false teaches more than one that is only unknown.
            preferences.append(space.condition(target.condition).false)

        solver = space.solver(self._budget)
        formulas = [*goal, *kept]
        if (core := solver.core(formulas)) is not None:
            causes = [kept[formula] for formula in core if formula in kept and formula not in goal]
            return _why_none(space, target, causes)
        for node in self._preferences(target):
            with suppress(UnsupportedError):
                preferences.append(space.condition(node).true)
        for preference in preferences:
            if solver.solve(*formulas, preference) is not None:
                formulas.append(preference)
        witness = space.witness(formulas, self._budget)
        found = witness and self._as_example(target, witness.values)
        if not found:
            raise GaveUp(skipped[0] if skipped else UNCONFIRMED)
        return found

    def _preferences(self, target: Rule | None) -> Iterator[Node]:
        """Raise no other warning, and keep the base's values, first those that are not read."""
        if target is None or target.kind != "assumption":
            yield from (rule.condition for rule in self._program.warnings if rule is not target)
        read = target.condition.free if target else frozenset()
        yield from (self._same[v] for v in sorted(self._same, key=lambda v: v in read))

    def _as_example(self, target: Rule | None, values: dict[str, Value]) -> ResolvedExample | None:
        """The case as an example, with as many of the base's values as it can keep."""
        record = _record(self._fields, values)
        best = self._confirmed(target, record)
        if self._base is None:
            return best

        def try_value(path: Sequence[str], value: tree.Value) -> bool:
            nonlocal best, record
            if (left := self._budget.left()) is not None and left <= 0:
                return False
            found = self._confirmed(target, _replaced(record, path, value))
            if found is None or (best is not None and len(found.expected) > len(best.expected)):
                return False
            best, record = found, found.record
            return True

        differences = list(_differences(self._base.record, record))
        changed = [each for each in differences if not try_value(each[0], each[1])]
        for path, before, after in changed:  # A case at a rule's edge tests where the edge is.
            if isinstance(before, tree.Number) and isinstance(after, tree.Number):
                near, far = int(before.value), after.value
                while isinstance(far, int) and 1 < abs(far - near) < _FARTHEST:
                    middle = (near + far) // 2
                    near, far = (
                        (near, middle) if try_value(path, tree.Number(middle)) else (middle, far)
                    )
        if best is None:
            return None
        changes = _record_of({})
        for path, _, after in _differences(self._base.record, record):
            changes = _replaced(changes, path, after)
        if changes == record:
            return best
        return replace(
            best, written=replace(best.written, base=self._base.written.name, values=changes)
        )

    def _confirmed(self, target: Rule | None, record: tree.RecordValue) -> ResolvedExample | None:
        """It is read back as it will be once pasted. Warnings that come with it are listed too."""
        stem = f"breaks_{target.name}" if target else "typical"
        names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
        name = tree.Name(next(name for name in names if name not in self._names))
        written = tree.Example(name, None, record, "passes", ())
        try:
            parse(Source("", unparse(written)))  # A literal may be past a limit.
            [example] = read_examples(self._program, [written])
        except (SyntaxFault, RuleError):
            return None
        broken = broken_by(self._rules, example.values)
        if target is None:
            return None if broken else example
        others = broken.keys() - {target.name, *(rule.name for rule in self._program.warnings)}
        if others or target.name not in broken:
            return None
        expected = tuple(sorted(broken, key=lambda each: each != target.name))
        written = replace(example.written, word="breaks", expected=tuple(map(tree.Name, expected)))
        return replace(example, written=written, expected=expected)


def _why_none(space: Space, target: Rule | None, causes: Sequence[Rule]) -> str:
    for rule in [target, *causes] if target else causes:
        if not space.is_exact(rule.condition):
            raise GaveUp("; ".join(space.limits_of(rule.condition)) or "not every case was tried")
    if not causes:
        return "it always holds"
    return f"it follows from {listed(named(rule.name) for rule in causes)}"


def _equalities(base: ResolvedExample) -> Iterator[tuple[Node, Node]]:
    build = Builder()
    for variable, value in base.stored.items():
        if variable.type.storage is not Storage.ITEMS and value is not None:
            constant = build.constant(variable.type, value)
            yield variable, build.compare(Relation.EQ, build.adopt(variable), constant)


def _record(fields: Sequence[Value], values: dict[str, Value]) -> tree.RecordValue:
    present = (field for field in fields if values.get(field.name) is not None)
    return tree.RecordValue(
        tuple(tree.FieldValue(tree.Name(f.name), _literal(f.type, values[f.name])) for f in present)
    )


def _literal(kind: Type, value: Value) -> tree.Value:
    if isinstance(kind, RecordType):
        return _record(kind.fields, value)
    if isinstance(kind, SeqType | SetType):
        items = sorted(value) if isinstance(kind, SetType) else value
        return tree.ListValue(tuple(_literal(kind.item, item) for item in items))
    if isinstance(kind.written_as, DurationType):
        length = kind.written_as.read(value)
        unit = next((unit for unit, size in UNITS.items() if length % size == 0), "seconds")
        return tree.Call(tree.Name(unit), (_number(Fraction(length, UNITS[unit])),))
    if isinstance(moments := kind.written_as, TimestampType):
        return tree.Timestamp(moments.public(moments.read(value)))
    match value:
        case bool():
            return tree.Boolean(value)
        case str():
            bare = isinstance(kind, Labels | GivenRow) and quote_name(value) == value
            return tree.Name(value) if bare and value != "missing" else tree.String(value)
        case datetime.date():
            return tree.Date(value)
    return _number(value)


def _number(value: object) -> tree.Number:
    number = exact(value)
    assert number is not None
    return tree.Number(number)


def _by_name(record: tree.RecordValue) -> dict[str, tree.Value]:
    return {f.name.text: f.value for f in record.fields if f.value != _MISSING}


def _record_of(fields: dict[str, tree.Value]) -> tree.RecordValue:
    return tree.RecordValue(tuple(tree.FieldValue(tree.Name(n), v) for n, v in fields.items()))


def _differences(
    base: tree.RecordValue, record: tree.RecordValue
) -> Iterator[tuple[tuple[str, ...], tree.Value, tree.Value]]:
    """Each path at which they differ, with the value of each."""
    old, new = _by_name(base), _by_name(record)
    for name in new | old:
        before, after = old.get(name, _MISSING), new.get(name, _MISSING)
        if isinstance(before, tree.RecordValue) and isinstance(after, tree.RecordValue):
            yield from (((name, *path), a, b) for path, a, b in _differences(before, after))
        elif before != after:
            yield (name,), before, after


def _replaced(record: tree.RecordValue, path: Sequence[str], value: tree.Value) -> tree.RecordValue:
    fields, (name, *rest) = {field.name.text: field.value for field in record.fields}, path
    if rest:
        inner = fields.get(name)
        value = _replaced(
            inner if isinstance(inner, tree.RecordValue) else _record_of({}), rest, value
        )
    return _record_of(fields | {name: value})
