"""The typed program: what is left of a rule file once names, `let`s and sugar are gone.

Expressions form a graph in which equal subexpressions are one object, so nodes compare by
identity and serve as keys. Values have the forms listed in the package `types`.
"""

from __future__ import annotations

import enum
import operator
import textwrap
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from reqlang.language.functions import Function
from reqlang.language.types import Field, Number, Table, Type, Value
from reqlang_grammar import Source, Sources, Span
from reqlang_grammar.tree import Example, Measure


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """Never changed once `build.py` has made it."""

    type: Type
    free: frozenset[Variable] = field(init=False)  # The variables that it reads.
    size: int = field(init=False)  # Terms, once sharing and fixed loops are expanded.
    depth: int = field(init=False)

    @property
    def children(self) -> tuple[Node, ...]:
        return ()


@dataclass(eq=False, slots=True, repr=False)
class Constant(Node):
    """Any value of its type: a set too, or `None` for unknown."""

    value: Value


@dataclass(eq=False, slots=True, repr=False)
class Variable(Node):
    """Any input may be unknown, since a report reads a bad cell as missing."""

    name: str
    role: Literal["input", "output", "bound"]
    optional: bool = False
    owner: Field | None = None  # The nested input or output of which it holds a part.

    @property
    def field(self) -> Field:
        return Field(self.name, self.type, self.optional)


@dataclass(eq=False, slots=True, repr=False)
class Not(Node):
    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(eq=False, slots=True, repr=False)
class Chain(Node):
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


@dataclass(eq=False, slots=True, repr=False)
class And(Chain):
    """False if any operand is, otherwise unknown if any is. There are two or more."""


@dataclass(eq=False, slots=True, repr=False)
class Or(Chain):
    """True if any operand is, otherwise unknown if any is. There are two or more."""


class Relation(enum.Enum):
    EQ = "=="
    NE = "!="
    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="

    __hash__ = object.__hash__  # Nodes are shared by it, and an enum's own is slow.

    @property
    def test(self) -> Callable[[Value, Value], Value]:
        test: Callable[[Value, Value], Value] = getattr(operator, self.name.lower())
        return test

    @property
    def opposite(self) -> Relation:
        """The relation that holds just where this one does not."""
        return _OPPOSITES[self]

    @property
    def mirrored(self) -> Relation:
        """The same relation with its sides exchanged."""
        return Relation(self.value.translate(str.maketrans("<>", "><")))


_OPPOSITES = {
    Relation.EQ: Relation.NE,
    Relation.NE: Relation.EQ,
    Relation.LT: Relation.GE,
    Relation.GE: Relation.LT,
    Relation.GT: Relation.LE,
    Relation.LE: Relation.GT,
}


@dataclass(eq=False, slots=True, repr=False)
class Compare(Node):
    """Two numbers, dates, texts, bools (`==` and `!=` only) or codes of one type. Strict.

    A constant side is always the right one.
    """

    relation: Relation
    left: Node
    right: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.left, self.right)


@dataclass(eq=False, slots=True, repr=False)
class Sum(Node):
    """Numbers or dates, added and subtracted. Either tuple may be empty. Strict."""

    added: tuple[Node, ...]
    subtracted: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.added + self.subtracted


@dataclass(eq=False, slots=True, repr=False)
class Call(Node):
    function: Function
    arguments: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.arguments


@dataclass(eq=False, slots=True, repr=False)
class Lookup(Node):
    """`cells[code]`: a table's column, or an enum's members as numbers, text or truth values.

    A cell may be unknown. Strict.
    """

    code: Node
    cells: Sequence[Value]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.code,)


@dataclass(eq=False, slots=True, repr=False)
class If(Node):
    """Of any type, sets and sequences too. Unknown where the condition is."""

    condition: Node
    then: Node
    otherwise: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.condition, self.then, self.otherwise)


@dataclass(eq=False, slots=True, repr=False)
class Default(Node):
    """`value`, or `fallback` where that is unknown. Of any type."""

    value: Node
    fallback: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.value, self.fallback)


@dataclass(eq=False, slots=True, repr=False)
class Missing(Node):
    """Whether the operand is unknown. Never unknown itself."""

    operand: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.operand,)


@dataclass(eq=False, slots=True, repr=False)
class Range(Node):
    """The integers from `low` to `high`, which only a `Fold` takes. Its type is a `SeqType`.

    They are codes when the fold runs over a whole enum or table.
    It is unknown if an end is, or if it has more than `limits.MAX_RANGE` members.
    """

    low: Node
    high: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.low, self.high)


class Reduction(enum.Enum):
    ALL = "forall"
    ANY = "exists"
    SUM = "sum"
    MIN = "min"
    MAX = "max"
    QUANTILE = "quantile"
    DISTINCT = "distinct"
    DIFFERENT = "all_different"

    @property
    def finds_repeats(self) -> bool:
        return self in (Reduction.DISTINCT, Reduction.DIFFERENT)


@dataclass(eq=False, slots=True, weakref_slot=True, repr=False)
class Fold(Node):
    """`body` over each item of a set, a sequence or a `Range`. Unknown where `items` is.

    ALL and ANY are `And` and `Or`; their filter is part of the body, so `where` is `None`.
    The others leave out the items whose `where` is false, and are unknown if a `where` or a
    remaining body is. An empty SUM is 0, and an empty MIN, MAX or QUANTILE is unknown.
    DISTINCT is the sequence of the bodies without repeats, and DIFFERENT says that there is
    no repeat.
    """

    reduction: Reduction
    variable: Variable
    items: Node
    where: Node | None
    body: Node
    level: Number = 0  # Of a QUANTILE.

    @property
    def is_quantifier(self) -> bool:
        return self.reduction in (Reduction.ALL, Reduction.ANY)

    @property
    def children(self) -> tuple[Node, ...]:
        if self.where is None:
            return (self.items, self.body)
        return (self.items, self.where, self.body)


# The way to a part of a value, such as `order.lines[i + 1]`. A span stands for its text, and a node
# for its value. A loop's variable at the start stands for the path of that loop's item.
ValuePath: TypeAlias = tuple[str | Span | Node, ...]


@dataclass(frozen=True, eq=False)
class Origins:
    """How a file wrote its comparisons and loops, so that a failure can quote them."""

    sources: Sources
    # A side's node, or the text of a word. Keyed as `key` says.
    sides: dict[Hashable, Sequence[tuple[Span, Node | str]]] = field(default_factory=dict)
    # For a loop's variable: the collection, if an item has a place in one.
    collections: dict[Variable, ValuePath] = field(default_factory=dict)

    @staticmethod
    def key(node: Node) -> Hashable:
        """The same for a comparison and its opposite."""
        return (node.left, node.right) if isinstance(node, Compare) else node

    def text(self, span: Span) -> str:
        return " ".join(self.sources.text(span).split())


@dataclass(frozen=True)
class Tolerance:
    """How many rows may fail before the data does: a rule's `tolerate`, or `--max-failed`."""

    text: str  # As it was written.
    amount: Number  # A count of rows, or a share of them.

    def allowed(self, rows: int) -> int:
        return self.amount if isinstance(self.amount, int) else int(self.amount * rows)


RuleKind: TypeAlias = Literal["rule", "assumption", "warning"]


@dataclass(frozen=True, eq=False)
class Rule:
    """A rule, a warning or an assumption."""

    name: str
    message: str | None
    condition: Node
    span: Span  # Of the whole statement.
    premise: Node | None = None  # Where it applies, if it has the form `if … then …`.
    template: tuple[str | Node, ...] = ()  # The parts of a message that holds values.
    origins: Origins | None = None
    built_in: bool = False  # It comes with a declared type.
    kind: RuleKind = "rule"
    tolerance: Tolerance | None = None  # It concerns the verdict of `validate` alone.
    written: Span | None = None  # Its condition, unless it comes with a type.

    @property
    def text(self) -> str:
        """The condition as it was written."""
        if self.written is None or self.origins is None:
            return ""
        first, end, rest = self.origins.sources.text(self.written).partition("\n")
        return first + end + textwrap.indent(textwrap.dedent(rest), "  ")

    @property
    def reads(self) -> frozenset[Variable]:
        """The variables of its condition and its message."""
        return self.condition.free.union(*(p.free for p in self.template if isinstance(p, Node)))


@dataclass(frozen=True, eq=False)
class Cost:
    """What it costs to change an output. The weight reads only inputs, and `position`."""

    output: Variable
    measure: Measure
    weight: Node
    is_positive: Node  # The condition that the weight is above 0.
    position: Variable | None = None  # In the output's sequence.


@dataclass(frozen=True)
class Declared:
    """The name of an input, an output, a type, a table or a `let`."""

    name: str
    word: str  # The keyword that starts its statement.
    span: Span
    read: bool  # By some rule or assumption.


@dataclass(frozen=True, eq=False)
class Rows:
    """The variables through which a data set rule reads other rows.

    A column is a sequence with an item for each row, and an item may be unknown. It is read only
    by `ITEM`, and has the role of its input or output. A bare name is that variable itself.
    """

    size: Variable
    position: Variable  # Of the row that gets the verdict, from 0.
    positions: Node  # The `items` of each fold over `rows`.
    columns: Mapping[Variable, Variable]  # By the input or output. Only those that are read.
    keys: dict[Node, Sequence[Node]] = field(default_factory=dict)  # Those of each `unique`.

    def is_per_row(self, rule: Rule) -> bool:
        """Whether the rule has a verdict for each row, and not one for them all."""
        return bool(rule.reads - {self.size, *self.columns.values()})


@dataclass(frozen=True, eq=False)
class Program:
    sources: Sources
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    tables: tuple[Table, ...]
    assumptions: tuple[Rule, ...]
    rules: tuple[Rule, ...]
    declared: tuple[Declared, ...]
    costs: tuple[Cost, ...] = ()  # If there are any, an output without one is fixed.
    warnings: tuple[Rule, ...] = ()  # They have no effect on what is feasible.
    dataset_rules: tuple[Rule, ...] = ()  # Warnings too. None is part of c(x, y).
    rows: Rows | None = None  # Set if there are data set rules.
    left_out: tuple[str, ...] = ()  # The data set rules, if the file was loaded without them.
    examples: tuple[Example, ...] = ()  # As written. `data/examples.py` checks and reads them.

    @property
    def source(self) -> Source:
        """The file that was loaded, which includes any others."""
        return self.sources.root

    @property
    def row_rules(self) -> tuple[Rule, ...]:
        """The assumptions, rules and warnings: all that is judged on one row."""
        return self.assumptions + self.rules + self.warnings

    @property
    def all_rules(self) -> tuple[Rule, ...]:
        return self.row_rules + self.dataset_rules

    @property
    def enforced(self) -> tuple[Rule, ...]:
        """The data set rules that a verifier must make true: those that read an output."""
        rules = (rule for rule in self.dataset_rules if rule.kind == "rule")
        return tuple(r for r in rules if any(v.role == "output" for v in r.condition.free))

    @property
    def dataset_names(self) -> tuple[str, ...]:
        """The file's data set rules, whether or not it was loaded with them."""
        return self.left_out + tuple(rule.name for rule in self.dataset_rules)

    def without_dataset_rules(self) -> Program:
        return replace(self, dataset_rules=(), rows=None, left_out=self.dataset_names)

    @property
    def sha256(self) -> str:
        """What identifies the rules in force: for a lone file, what `sha256sum` gives."""
        return self.sources.sha256


def walk(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node under the roots, once."""
    seen: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending.extend(node.children)
            yield node
