"""A file's examples, read against its declarations as any other values are."""

from __future__ import annotations

import contextlib
import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from reqlang.data.labels import LabelSpace
from reqlang.data.records import RecordReader
from reqlang.data.values import BadValue
from reqlang.language.error_log import ErrorLog, Refused, check_each
from reqlang.language.program import Program, Variable
from reqlang.language.shapes import declared_fields
from reqlang.language.types import (
    BOOL,
    TEXT,
    Field,
    GivenRow,
    Labels,
    RecordType,
    RowType,
    SeqType,
    SetType,
    Type,
    Value,
)
from reqlang.language.types.times import UNITS
from reqlang_grammar import Span, as_code, quote_name, tree


@dataclass(frozen=True)
class ResolvedExample:
    """An example with the values that it inherits."""

    written: tree.Example
    record: tree.RecordValue
    values: dict[str, object]  # By name, as a caller would give them.
    stored: Mapping[Variable, Value]
    expected: tuple[object, ...]  # The names of rules, or labels.
    lost_rows: tuple[str, ...]  # A table's data may change, so these are no errors at load.


def read_examples(program: Program, written: Sequence[tree.Example]) -> list[ResolvedExample]:
    """Raises `RuleError` with every error found."""
    if not written:
        return []
    errors = ErrorLog(program.sources)
    names: dict[str, tree.Name] = {}
    by_name = {one.name.text: one for one in written if errors.declare(one.name, names)}
    reader = _ExampleReader(program, errors)
    records: dict[str, tree.RecordValue] = {}
    examples = []
    for example in by_name.values():
        with contextlib.suppress(Refused):
            examples.append(reader.read(example, _inherited(example, by_name, records, errors)))
    errors.raise_if_any()
    return examples


def _inherited(
    example: tree.Example,
    by_name: Mapping[str, tree.Example],
    records: dict[str, tree.RecordValue],
    errors: ErrorLog,
) -> tree.RecordValue:
    """The example's values, over those of the examples that it builds on. `records` is a cache."""
    chain = {example.name.text: example}
    while (base := example.base) is not None and base.text not in records:
        if base.text not in by_name:
            help = errors.did_you_mean(base.text, by_name.keys() - chain.keys())
            errors.refuse(f"there is no example {as_code(base.text)}", base.span, help)
        if base.text in chain:
            errors.refuse(f"the example {as_code(base.text)} builds on itself", base.span)
        example = chain[base.text] = by_name[base.text]
    for name, link in reversed(chain.items()):
        records[name] = _merged(records[link.base.text], link.values) if link.base else link.values
    return records[name]


def _merged(base: tree.RecordValue, changes: tree.RecordValue) -> tree.RecordValue:
    """Records merge field by field, and any other value replaces the old one."""
    old = {field.name.text: field.value for field in base.fields}
    fields = []
    for field in changes.fields:
        before = old.pop(field.name.text, None)
        if isinstance(before, tree.RecordValue) and isinstance(field.value, tree.RecordValue):
            fields.append(replace(field, value=_merged(before, field.value)))
        else:
            fields.append(field)
    kept = (field for field in base.fields if field.name.text in old)
    return replace(changes, fields=(*kept, *fields))


class _ExampleReader:
    def __init__(self, program: Program, errors: ErrorLog) -> None:
        self._program, self._errors = program, errors
        self._pairs = RecordReader(program.inputs + program.outputs)
        self._inputs = RecordReader(program.inputs)
        self._spans: dict[str, Span] = {}  # By path, as the readers name a bad value.
        self._lost_rows: list[str] = []

    def read(self, example: tree.Example, record: tree.RecordValue) -> ResolvedExample:
        self._spans, self._lost_rows = {}, []
        reader, fields = self._pairs, self._pairs.fields
        if example.word == "allows":
            output = self._only_label(example)
            reader, fields = self._inputs, (*self._inputs.fields, replace(output, optional=True))
            own = {field.name.text for field in example.values.fields}
            used = (f for f in record.fields if f.name.text != output.name or output.name in own)
            values = self._record(replace(record, fields=tuple(used)), fields, "")
            labels = check_each(lambda v: self._label(v, output, values), example.expected)
            return ResolvedExample(
                example, record, values, {}, tuple(labels), self._checked(reader, values)
            )
        names = self._rule_names(example)
        values = self._record(record, fields, "")
        lost_rows = self._checked(reader, values)
        stored = dict(zip(reader.variables, reader.read(values)[0], strict=True))
        return ResolvedExample(example, record, values, stored, names, lost_rows)

    def _checked(self, reader: RecordReader, values: dict[str, object]) -> tuple[str, ...]:
        """Report what no single value shows, such as a length or a key. Gives the lost rows."""
        if not self._lost_rows:
            for path, problem in reader.read(values)[1].items():
                self._errors.report(problem, self._spans[path])
        return tuple(self._lost_rows)

    def _only_label(self, example: tree.Example) -> Field:
        match declared_fields(self._program.outputs):
            case [Field(name, kind, False)] if isinstance(kind, GivenRow) or LabelSpace.of(
                name, kind
            ):
                return Field(name, kind)
        self._errors.refuse(
            "`allows` needs a file whose only output is one label",
            example.name.span,
            "give the outputs, and write `passes` or `breaks`",
        )

    def _label(self, node: tree.Value, output: Field, values: dict[str, object]) -> object:
        label = self._value(node, output, output.name)
        if isinstance(output.type, GivenRow):
            self._checked(self._pairs, values | {output.name: label})
        return label

    def _rule_names(self, example: tree.Example) -> tuple[str, ...]:
        program, errors = self._program, self._errors
        kinds = {r.name: r.kind for r in program.row_rules}
        names: dict[str, tree.Name] = {}
        for name in example.expected:
            assert isinstance(name, tree.Name)
            if name.text in program.dataset_names:
                message = f"{as_code(name.text)} is about a data set, and an example is one row"
                errors.report(message, name.span, "try it with `reqlang validate`")
            elif name.text not in kinds:
                help = errors.did_you_mean(name.text, kinds)
                errors.report(f"there is no rule {as_code(name.text)}", name.span, help)
            elif names.setdefault(name.text, name) is not name:
                errors.report(f"{as_code(name.text)} is listed twice", name.span)
        others = [name for text, name in names.items() if kinds[text] != "assumption"]
        if others and len(others) < len(names):
            message = "no rule is evaluated for an input that breaks an assumption"
            errors.report(message, others[0].span, "write an example for each")
        return tuple(names)

    def _record(
        self, node: tree.RecordValue, fields: Sequence[Field], path: str
    ) -> dict[str, object]:
        errors, declared = self._errors, {field.name: field for field in fields}
        values: dict[str, object] = {}

        def read(given: tree.FieldValue) -> None:
            name, span = given.name.text, given.name.span
            if name not in declared:
                what = f"{as_code(path)} has no field" if path else "there is no input or output"
                errors.refuse(f"{what} {as_code(name)}", span, errors.did_you_mean(name, declared))
            if name in values:
                errors.refuse(f"{as_code(name)} is given twice", span)
            values[name] = None
            inner = f"{path}.{quote_name(name)}" if path else name
            values[name] = self._value(given.value, declared[name], inner)

        check_each(read, node.fields)
        if absent := [as_code(f.name) for f in fields if not (f.optional or f.name in values)]:
            errors.refuse(f"this gives no value for {', '.join(absent)}", node.span)
        return dict.fromkeys(declared) | values

    def _value(self, node: tree.Value, field: Field, path: str) -> object:
        kind = field.type
        self._spans[path] = node.span
        match node:
            case tree.MissingValue() if field.optional:
                return None
            case tree.MissingValue():
                self._errors.refuse(f"{as_code(path)} is not optional", node.span)
            case tree.RecordValue() if isinstance(kind, RecordType):
                return self._record(node, kind.fields, path)
            case tree.ListValue(items) if isinstance(kind, SeqType | SetType):
                item = Field(field.name, kind.item)
                return check_each(
                    lambda p: self._value(p[1], item, f"{path}[{p[0]}]"), enumerate(items)
                )
        value = self._literal(node, kind)
        try:
            own = kind.key if isinstance(kind, GivenRow) else kind
            if isinstance(kind, RowType):
                kind.table.fields[0].type.written_as.read(value)
                return self._row(kind, value)
            stored = own.read(value)
        except BadValue as error:
            self._errors.refuse(str(error), node.span)
        return own.public(stored) if own.can_be_key else value

    def _row(self, kind: RowType, key: object) -> object:
        try:
            return kind.public(kind.read(key))
        except BadValue as error:
            self._lost_rows.append(str(error))
            return key

    def _literal(self, node: tree.Value, kind: Type) -> object:
        """Readers take a date as text and a bool as a number, which a rule file does not."""
        spelt = kind.table.fields[0].type if isinstance(kind, RowType) else kind
        if not isinstance(kind, RecordType | SeqType | SetType):
            match node:
                case tree.String(text) if spelt.textual:
                    return text
                case tree.Name(text) if spelt.textual and isinstance(kind, Labels | GivenRow):
                    return text
                case tree.Number(number) if kind != BOOL:
                    return number
                case tree.Boolean(value) | tree.Date(value) | tree.Timestamp(value):
                    return value
                case tree.Call(unit, (tree.Number(amount),)):
                    return self._duration(unit, amount, node.span)
        help = "text is written in quotes" if kind == TEXT else kind.literal_help
        if isinstance(kind, SeqType | SetType):
            help = "write it as `[…]`"
        found = self._errors.quote(node.span)
        self._errors.refuse(f"expected {kind.noun}, got {found}", node.span, help)

    def _duration(self, unit: tree.Name, amount: Value, span: Span) -> datetime.timedelta:
        if unit.text not in UNITS:
            help = self._errors.did_you_mean(unit.text, UNITS)
            message = "an example can call only `days`, `hours`, `minutes` and `seconds`"
            self._errors.refuse(message, unit.span, help)
        try:
            return datetime.timedelta(microseconds=math.floor(amount * UNITS[unit.text]))
        except OverflowError:
            self._errors.refuse("this duration is too long", span)
