"""`rows`, `previous` and `unique`: how a data set rule reads other rows, in ordinary nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.checker import parts
from reqlang.language.checker.declarations import Declarations
from reqlang.language.checker.terms import Nested, Typed
from reqlang.language.error_log import ErrorLog
from reqlang.language.program import Node, Reduction, Relation, Rows, Variable
from reqlang.language.shapes import Items, Record, Shape, given_row, shapes_in
from reqlang.language.types import BOOL, COUNT, INT, GivenRow, RecordType, SeqType, Table, Type
from reqlang_grammar import Span, as_code, tree

ONLY_IN_DATASET_RULES = "`rows`, `previous` and `unique` can be read only by a `dataset` rule"


@dataclass(frozen=True)
class DataRow(GivenRow):
    """A row of the data set, which is stored as its position."""

    noun = "a row of the data set"


DATA_ROW = DataRow("rows", Table("rows", None, given=True))


class OtherRows:
    """Makes the variables of `Rows`, each when a rule first reads it."""

    def __init__(self, declarations: Declarations, build: Builder, errors: ErrorLog) -> None:
        self._declarations, self._build, self._errors = declarations, build, errors
        size = build.variable(COUNT, "len(rows)", "input")
        kind = SeqType(RecordType(()), rows=DATA_ROW)
        self._shape = Items("rows", kind, Record("rows", RecordType(()), {}), None, size, False)
        positions = parts.positions(build, self.whole(tree.NOWHERE))
        self._columns: dict[Variable, Variable] = {}
        self.names_read: set[str] = set()  # Of the inputs and outputs, as in `r.amount`.
        self.rows = Rows(size, build.variable(INT, "position", "input"), positions, self._columns)

    def are_named(self, word: str) -> bool:
        """Whether an undeclared word means the data set. A member of that name comes first."""
        tables = (table.row_type for table in self._declarations.tables.values())
        return word == "rows" and not any(
            word in e.codes for e in (*self._declarations.enums, *tables)
        )

    def whole(self, span: Span) -> Nested:
        return Nested(span, self._shape, None)

    def are_read_by(self, variables: frozenset[Variable]) -> bool:
        rows = self.rows
        return not variables.isdisjoint([rows.size, rows.position, *rows.columns.values()])

    def field(self, row: Typed, name: tree.Name) -> Typed | Nested:
        declared = self._declarations
        nested = declared.nested.get(name.text)
        if nested is None and not (name.text in declared.variables and name.text in declared.names):
            known = [n for n in declared.names if n in declared.variables or n in declared.nested]
            self._errors.refuse(
                f"`rows` has no column {as_code(name.text)}",
                name.span,
                self._errors.did_you_mean(name.text, known),
            )
        self.names_read.add(name.text)
        if nested is None:
            variable = declared.variables[name.text]
            self.refuse_given_rows(variable.type, name.span)
            return Typed(row.span, self._cell(variable, row.node))
        for shape in shapes_in(nested.shape):
            self.refuse_given_rows(shape.type, name.span)
        there = _with_cells(nested.shape, lambda variable: self._cell(variable, row.node))
        return parts.part(self._build, there, None, row.span)

    def refuse_given_rows(self, kind: Type, span: Span) -> None:
        rows = (isinstance(kind, SeqType) and kind.rows) or given_row(kind)
        if rows and rows != DATA_ROW:
            self._errors.refuse(
                f"each row has its own {as_code(rows.name)}, whose rows no other row can read", span
            )

    def refuse_loop_items(self, node: Node, span: Span) -> None:
        """A loop's item is the same in each row, so `previous(r.a)` would be `r.a` itself."""
        if _reads_a_loop(node) and not self._reads_this_row(node):
            self._errors.refuse(
                f"{self._errors.quote(span)} belongs to a loop, and not to the current row",
                span,
                "use bare names with no loop over `rows`, as in `previous(a)` and `unique(a)`",
            )

    def refuse_bare_term(self, term: Node, row: Variable, span: Span) -> None:
        """`sum(a for r in rows)` would add the current row's `a` once for each row."""
        if row.type == DATA_ROW and row not in term.free and self._reads_this_row(term):
            self._errors.refuse(
                f"{self._errors.quote(span)} reads the current row, and not {as_code(row.name)}",
                span,
                f"write {as_code(row.name + '.')} before a column's name",
            )

    def _reads_this_row(self, node: Node) -> bool:
        return not node.free.isdisjoint(
            [self.rows.position, *self._declarations.variables.values()]
        )

    def previous(self, node: Node) -> Node:
        build = self._build
        before = build.sum(INT, [self.rows.position], [build.constant(INT, 1)])
        exists = build.compare(Relation.GE, before, build.constant(INT, 0))
        unknown = build.constant(node.type, None)
        return build.if_(node.type, exists, self._in_row(node, before), unknown)

    def unique(self, keys: Sequence[Node]) -> Node:
        """A row in which a key is unknown is the same as no other."""
        build = self._build
        row, one = build.variable(DATA_ROW, "row", "bound"), build.constant(INT, 1)
        theirs = [self._in_row(key, row) for key in keys]
        present = [build.not_(build.missing(key)) for key in theirs]
        same = [build.compare(Relation.EQ, *pair) for pair in zip(theirs, keys, strict=True)]
        where = build.and_([*present, *same])
        count = build.fold(INT, Reduction.SUM, row, self.rows.positions, where, one, 1)
        # With this in the condition, even a key that is a constant has a verdict for each row.
        unknown = build.or_(build.missing(key) for key in [*keys, self.rows.position])
        alone = build.compare(Relation.LE, count, one)
        verdict = build.if_(BOOL, unknown, build.constant(BOOL, None), alone)
        if not any(map(_reads_a_loop, keys)):  # Otherwise a row has more than one key.
            self.rows.keys[verdict] = keys
        return verdict

    def _cell(self, variable: Variable, row: Node) -> Node:
        if variable not in self._columns:
            kind, name = SeqType(variable.type), f"rows.{variable.name}"
            self._columns[variable] = self._build.variable(kind, name, variable.role)
        return self._build.call(variable.type, functions.ITEM, self._columns[variable], row)

    def _in_row(self, node: Node, row: Node) -> Node:
        """The same expression, computed on another row."""
        cells = {
            variable: self._cell(variable, row)
            for variable in sorted(node.free, key=lambda variable: variable.name)
            if self._declarations.variables.get(variable.name) is variable
        }
        return self._build.substituted(node, {**cells, self.rows.position: row})


def _reads_a_loop(node: Node) -> bool:
    return any(variable.role == "bound" for variable in node.free)


def _with_cells(shape: Shape, cell: Callable[[Variable], Node]) -> Shape:
    """The shape with a node in the place of each variable. `parts` reads both alike."""
    if isinstance(shape, Record):
        return replace(shape, fields={n: _with_cells(s, cell) for n, s in shape.fields.items()})
    held = vars(shape).items()
    changes: dict[str, object] = {n: cell(v) for n, v in held if isinstance(v, Variable)}
    changes |= {n: _with_cells(v, cell) for n, v in held if isinstance(v, Shape)}
    return replace(shape, **changes)  # type: ignore[arg-type]
