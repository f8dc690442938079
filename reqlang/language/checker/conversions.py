"""Gives terms their types: where a word meets an enum, and where two operands must agree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NoReturn, cast

from reqlang.language.build import Builder
from reqlang.language.checker import parts
from reqlang.language.checker.declarations import Declarations
from reqlang.language.checker.loop_limits import LoopSizes, StepLimit
from reqlang.language.checker.rows import DATA_ROW, OtherRows
from reqlang.language.checker.terms import (
    BraceList,
    Branch,
    Nested,
    Placeholder,
    Term,
    Typed,
    Word,
    leaves,
    noun_of,
)
from reqlang.language.error_log import ErrorLog, Refused, check_each
from reqlang.language.program import Constant, Node, Origins
from reqlang.language.shapes import parts_of
from reqlang.language.types import (
    BOOL,
    INT,
    REAL,
    SCALARS,
    TEXT,
    DurationType,
    EnumType,
    GivenRow,
    Labels,
    NumberType,
    RowType,
    SeqType,
    SetType,
    Type,
    is_int,
)
from reqlang_grammar import as_code
from reqlang_grammar.tree import NOWHERE, Span

# What to write for the constants of other languages.
_FOREIGN_WORDS = {
    "true": "write `true`",
    "false": "write `false`",
    **dict.fromkeys(["none", "null", "nan", "na", "missing"], "test for it with `is missing`"),
}


class Conversions:
    """Turns terms into nodes of the type that their place needs, or reports why it cannot.

    It also carries what the checks of one file share, such as `build` and `errors`.
    """

    def __init__(self, declarations: Declarations, build: Builder, errors: ErrorLog) -> None:
        self.declarations = declarations
        self.build = build
        self.errors = errors
        self.loop_sizes = LoopSizes()
        self.step_limit = StepLimit(build)
        self.other_rows = OtherRows(declarations, build, errors)
        self.origins = Origins(errors.sources)
        # `let`s share branches, so without these caches the work could double at each level.
        self._branch_nodes: dict[tuple[Branch, Type | None], Node] = {}
        self._text_branches: dict[Branch, Branch] = {}
        # After an error in the declarations tables stay empty, and some enums are not known.
        self.members_known = self.columns_known = not errors.found

    def to_node(self, term: Term, expected: Type | None = None) -> Node:
        """The term's node. A word or a list takes the `expected` type, and no other term does."""
        match term:
            case Typed(span, node, word):
                if word is not None and isinstance(expected, Labels) and word in expected.codes:
                    self.errors.refuse(
                        f"{as_code(word)} is both a declared name and a member of "
                        f"{as_code(expected.name)}",
                        span,
                        f'write "{word}" in quotes for the member, or rename one of them',
                    )
                return node
            case Word():
                return self._word(term, expected)
            case Branch(_, condition, then, otherwise):
                if (term, expected) not in self._branch_nodes:
                    kind, nodes = self.unify([then, otherwise], expected)
                    self._branch_nodes[term, expected] = self.build.if_(kind, condition, *nodes)
                return self._branch_nodes[term, expected]
            case BraceList() if isinstance(expected, SetType):
                return self._constant_set(term, expected)
            case Placeholder():
                raise Refused
            case Nested(_, shape):
                help = "loop over it" if isinstance(shape.type, SeqType) else "read a field of it"
                self.misplaced(term, "one value", help)
        self.misplaced(term, "one value", "it can stand after `in`")

    def condition(self, term: Term) -> Node:
        node = term.node if type(term) is Typed else self.to_node(term)
        if node.type is not BOOL and node.type != BOOL:
            help = "compare it with something"
            if isinstance(node.type, NumberType):
                help += ", as in `… != 0`"
            self.mismatch(term, node, "a condition", help)
        return node

    def number(self, term: Term) -> Node:
        node = self.as_number(self.to_node(term))
        if not isinstance(node.type, NumberType):
            help = "to add up conditions, use `count(…)`" if node.type == BOOL else None
            help = node.type.literal_help if isinstance(node.type, DurationType) else help
            self.mismatch(term, node, "a number", help)
        return node

    def quantity(self, term: Term) -> Node:
        """A number or a duration."""
        node = self.to_node(term)
        return node if isinstance(node.type, DurationType) else self.number(term)

    def whole_number(self, term: Term) -> Node:
        node = self.number(term)
        if number_type([node]) != INT:
            self.mismatch(term, node, "an int", "`//` and `floor(…)` give ints")
        return node

    def text(self, term: Term) -> Node:
        node = self.key_of(self.to_node(self.members_as_text(term)))
        kind = node.type
        if isinstance(kind, Labels) and (kind.textual or not kind.size):
            return self.build.lookup(TEXT, node, kind.members)
        if kind != TEXT:
            self.mismatch(term, node, "text")
        return node

    def members_as_text(self, term: Term) -> Term:
        """For a place where no enum is expected: a bare member stands for its own text."""
        match term:
            case Word(span, text, bare=True) if self.enums_with([text]):
                return Word(span, text, bare=False)
            case Branch(span, condition, then, otherwise):
                if term not in self._text_branches:
                    self._text_branches[term] = Branch(
                        span, condition, *map(self.members_as_text, (then, otherwise))
                    )
                return self._text_branches[term]
        return term

    def row_of(self, row: Node, span: Span = NOWHERE) -> Nested:
        """The record that a row of an input table is."""
        assert isinstance(row.type, GivenRow)
        if row.type.name not in self.declarations.nested:
            raise Refused
        return parts.row_of(self.declarations.nested[row.type.name].shape, row, span)

    def as_record(self, term: Term) -> Term:
        kind = term.node.type if isinstance(term, Typed) else None
        is_row = isinstance(kind, GivenRow) and kind != DATA_ROW
        return self.row_of(self.to_node(term), term.span) if is_row else term

    def key_of(self, node: Node) -> Node:
        """A row of an input table as its key, and anything else as it is."""
        if not _has_key(node.type):
            return node
        row = self.row_of(node)
        return self.to_node(parts.part(self.build, parts_of(row.shape)[0], node, row.span))

    def as_number(self, node: Node) -> Node:
        if _has_key(node.type):
            key = self.as_number(self.key_of(node))
            return key if isinstance(key.type, NumberType) else node
        if isinstance(node.type, Labels) and node.type.numeric:
            return self.build.lookup(INT, node, node.type.members)
        return node

    def enums_with(self, words: Sequence[str]) -> list[EnumType | RowType]:
        return [enum for enum in self.declarations.enums if all(w in enum.codes for w in words)]

    def unify(self, terms: Sequence[Term], expected: Type | None = None) -> tuple[Type, list[Node]]:
        """The terms as nodes of one type."""
        typed = [leaf for term in terms for leaf in leaves(term) if isinstance(leaf, Typed)]
        if any(isinstance(leaf, Placeholder) for term in terms for leaf in leaves(term)):
            raise Refused

        def to_node(term: Term) -> Node:
            other = next((leaf.node.type for leaf in typed if leaf is not term), expected)
            node = self.to_node(term, other)
            return self._as_member(node, other) or node

        nodes = check_each(to_node, terms)
        if len({node.type for node in nodes}) > 1:
            nodes = list(map(self.key_of, nodes))
        if rows := next((node.type for node in nodes if isinstance(node.type, RowType)), None):
            # An integer key names its row, as a word does.
            nodes = [self.as_item(Typed(terms[0].span, node), rows) or node for node in nodes]
        kind = nodes[0].type
        for term, node in zip(terms[1:], nodes[1:], strict=True):
            kind = _common(kind, node.type) or self._refuse_mixed_types(
                terms[0], nodes[0], term, node
            )
        return kind, [self._convert(node, kind) for node in nodes]

    def unify_ordered(self, terms: Sequence[Term]) -> tuple[Type, list[Node]]:
        """The terms as nodes of one type, whose values are in the order that the language gives."""
        ends = [leaf for term in terms for leaf in leaves(term)]
        words = [leaf for leaf in ends if isinstance(leaf, Word)]
        expected = None
        if len(words) == len(ends) and any(word.bare for word in words):
            expected = self.only_enum(words)
        kind, nodes = self.unify(terms, expected)
        if isinstance(kind, Labels | GivenRow) and is_int(self.as_number(nodes[0]).type):
            return INT, [self.as_number(node) for node in nodes]
        rows = [end for end in ends if isinstance(end, Typed) and _has_key(end.node.type)]
        if rows and kind == TEXT:  # Comparing keys would give rows a second order.
            key = as_code(f".{cast(GivenRow, rows[0].node.type).table.fields[0].name}")
            self.errors.refuse(
                "a row of an input table has no order against text",
                rows[0].span,
                f"rows are ordered by their place in the table; to compare text, read {key}",
            )
        if not kind.ordered:
            self.mismatch(terms[0], nodes[0], "something with an order", "it has `==` and `!=`")
        for term in ends:
            if isinstance(term, Typed) and _reordered(term.node.type, kind):
                self.errors.refuse("these enums list their members in other orders", term.span)
        return kind, nodes

    def only_enum(self, words: Sequence[Word]) -> EnumType | RowType | None:
        """The enum that has all these words, if any. Several are an error."""
        enums = self.enums_with([word.text for word in words])
        if len(enums) > 1:
            self.errors.refuse(
                f"{as_code(words[0].text)} is a member of {as_code(enums[0].name)} and of "
                f"{as_code(enums[1].name)}, and meets neither here",
                words[0].span,
                "loop over a type's or a table's name, which says whose members they are",
            )
        return enums[0] if enums else None

    def mismatch(self, term: Term, node: Node, wanted: str, help: str | None = None) -> NoReturn:
        """Refuse a term whose node is of the wrong type."""
        self.misplaced(Typed(term.span, node), wanted, help)

    def misplaced(self, term: Term, wanted: str, help: str | None) -> NoReturn:
        """Refuse a term that is not the kind of thing that is wanted."""
        message = f"{self.errors.quote(term.span)} is {noun_of(term)}, where {wanted} is needed"
        self.errors.refuse(message, term.span, help)

    def report_undeclared(self, word: Word, expected: Type | None = None) -> None:
        """Report a bare word that names nothing."""
        enums = self.enums_with([word.text])
        if enums:
            message = f"{as_code(word.text)} is a member of {as_code(enums[0].name)}"
            help: str | None = "compare it with a value of that type"
        else:
            message = f"{as_code(word.text)} is not declared"
            help = _FOREIGN_WORDS.get(word.text.lower())
            help = help or self.errors.did_you_mean(
                word.text, [*word.local_names, *self.declarations.names]
            )
        if expected == TEXT and (enums or not help):
            help = f'text stands in quotes: "{word.text}"'
        self.errors.report(message, word.span, help)

    def _word(self, word: Word, expected: Type | None) -> Node:
        if isinstance(expected, GivenRow) and expected.table.fields:
            expected = expected.key
        if isinstance(expected, RowType) and not self.members_known:
            raise Refused
        if isinstance(expected, Labels):
            if word.text not in expected.codes:
                self._not_a_member(word, expected)
            return self.build.constant(expected, expected.codes[word.text])
        if word.bare:
            self.report_undeclared(word, expected)
            raise Refused
        return self.build.constant(TEXT, word.text)

    def _not_a_member(self, word: Word, labels: Labels) -> NoReturn:
        choices = [str(member) for member in labels.members[:20_000]]
        if labels.numeric:
            help: str | None = "its members are integers, written without quotes"
        else:
            names = [*word.local_names, *self.declarations.names] if word.bare else []
            suggest = self.errors.did_you_mean
            help = suggest(word.text, choices) or suggest(word.text, names)
        if help is None and 0 < len(choices) <= 8:
            help = "the members are " + ", ".join(map(as_code, choices))
        self.errors.refuse(
            f"{as_code(word.text)} is not a member of {as_code(labels.name)}", word.span, help
        )

    def as_item(self, term: Term, kind: Type) -> Node | None:
        """The term as a set of `kind` would hold it, or `None` if it needs comparing."""
        node = self.to_node(term, kind)
        if _same_form(node.type, kind) and (node.type == kind or number_type([node]) == INT):
            return node
        return self._as_member(node, kind)

    def _as_member(self, node: Node, kind: Type | None) -> Node | None:
        """A fixed number as the member that it is, if it meets an enum that has it."""
        if not isinstance(node, Constant) or not isinstance(node.type, NumberType):
            return None
        if isinstance(kind, Labels) and node.value in kind.codes:
            return self.build.constant(kind, kind.codes[node.value])
        return None

    def _constant_set(self, braces: BraceList, kind: SetType) -> Node:
        def value(item: Term) -> object:
            node = self.as_item(item, kind.item)
            if not isinstance(node, Constant) or node.value is None:
                self.errors.refuse(
                    f"{self.errors.quote(item.span)} is not a fixed member of a {kind.spelling}",
                    item.span,
                )
            return node.value

        return self.build.constant(kind, frozenset(check_each(value, braces.items)))

    def _convert(self, node: Node, kind: Type) -> Node:
        have = node.type
        if _same_form(have, kind):
            return node
        if isinstance(kind, NumberType):
            return self.as_number(node)
        if isinstance(have, RowType):
            key = have.table.fields[0]
            return self.build.lookup(key.type, node, have.table.cells.get(key.name, ()))
        assert isinstance(have, EnumType)
        assert isinstance(kind, EnumType)
        return self.build.lookup(kind, node, [kind.codes[member] for member in have.members])

    def _refuse_mixed_types(self, first: Term, left: Node, second: Term, right: Node) -> NoReturn:
        kinds = (left.type, right.type)
        rows = [kind for kind in kinds if isinstance(kind, RowType)]
        if rows and not self.members_known:
            raise Refused
        help, met = None, [kind.spelling for kind in kinds if not isinstance(kind, Labels)]
        if rows:
            help = f"read a column of the row, such as `.{rows[0].table.fields[0].name}`"
        elif literals := [t.literal_help for t in SCALARS if t.literal_help and t.spelling in met]:
            help = literals[-1]
        elif any(isinstance(kind, SetType | SeqType) for kind in kinds):
            help = "`in` asks whether a set or a sequence holds a value"
        elif all(isinstance(kind, EnumType) for kind in kinds):
            help = "declare one `type`, and use it for both"
        self.errors.refuse(
            f"{self.errors.quote(second.span)} is {right.type.noun}, "
            f"but {self.errors.quote(first.span)} is {left.type.noun}",
            second.span,
            help,
        )


def number_type(nodes: Iterable[Node]) -> NumberType:
    return INT if all(is_int(node.type) for node in nodes) else REAL


def quantity_type(nodes: Sequence[Node]) -> Type:
    """That of a sum of numbers, or of durations."""
    if any(isinstance(node.type, DurationType) for node in nodes):
        return DurationType(all(node.type.extent.whole for node in nodes))
    return number_type(nodes)


def _has_key(kind: Type) -> bool:
    fields = kind.table.fields if isinstance(kind, GivenRow) else []
    return bool(fields) and fields[0].type.can_be_key and not fields[0].optional


def _common(left: Type, right: Type) -> Type | None:
    if isinstance(left, NumberType) and isinstance(right, NumberType):
        return INT if left.whole and right.whole else REAL
    if isinstance(left, DurationType) and isinstance(right, DurationType):
        return DurationType(left.whole and right.whole)
    if left == right:
        return left
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Labels) and one.numeric:
            return _common(INT, other)
        keyed = isinstance(one, RowType) and one.table.keys and one.table.fields[0].type == other
        if keyed and other != TEXT:
            return other
    if _reordered(left, right):
        return left
    if isinstance(left, SetType | SeqType) and _same_form(left, right):
        assert isinstance(right, SetType | SeqType)
        return (SetType if isinstance(left, SetType) else SeqType)(
            _common(left.item, right.item) or left.item
        )
    return None


def _same_form(left: Type, right: Type) -> bool:
    """Whether a value of one type can be compared with a value of the other as it stands."""
    match left, right:
        case (NumberType(), NumberType()) | (DurationType(), DurationType()):
            return True
        case (SetType(one), SetType(other)) | (SeqType(one), SeqType(other)):
            return _same_form(one, other)
    return left == right


def _reordered(left: Type, right: Type) -> bool:
    if not isinstance(left, EnumType) or not isinstance(right, EnumType) or left == right:
        return False
    return left.codes.keys() == right.codes.keys()
