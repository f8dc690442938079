"""Printing a syntax tree as text that parses to the same tree.

`layout` gives the tokens of each form, and the places where a line may break between them.
`unparse` joins them on one line, and `formatting` fits them to a page.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from typing import TypeAlias

from reqlang_grammar import tree
from reqlang_grammar.names import quote_name
from reqlang_grammar.tree import Precedence, precedence


class Gap(Enum):
    """A space. All but the first become line breaks if their group does not fit on a line."""

    SPACE = auto()
    LINE = auto()
    BEFORE_SIGN = auto()


@dataclass(slots=True)
class Group:
    parts: list[Part]
    indent: int = 0  # Levels, from the line on which it starts.


@dataclass(slots=True)
class Operand:
    """An expression that needs parentheses if it binds more loosely than `loosest`."""

    node: tree.Expr
    loosest: int
    continues: bool = False  # Its lines break with those of its parent, as in `else if`.


@dataclass(slots=True)
class CommaList:
    """Parts with commas between them. Filled ones share lines, and others get one each."""

    brackets: str
    items: Sequence[Part]
    filled: bool


# A `str` is one token.
Part: TypeAlias = "str | Gap | Group | Operand | CommaList | tree.Located | list[Part] | None"

SPACE, LINE, BEFORE_SIGN = Gap
_COMPOUND = (tree.ListValue, tree.RecordValue)
_WORDS = (tree.Name, tree.String, tree.Number, tree.Date, tree.Timestamp, tree.Boolean)


def unparse(node: tree.File | tree.Statement | tree.TypeExpr | tree.Expr) -> str:
    """The text of a node, with a line for each statement. Comments and layout are not kept."""
    if isinstance(node, tree.File):
        return "".join(unparse(statement) + "\n" for statement in node.statements)
    return "".join(_flat(node))


def _flat(whole: Part) -> Iterator[str]:
    waiting = [whole]
    while waiting:
        match part := waiting.pop():
            case str():
                yield part
            case Gap():
                yield " "
            case list(parts) | Group(parts):
                waiting += reversed(parts)
            case tree.Located():
                waiting.append(layout(part))
            case Operand(node, loosest):
                negative = isinstance(node, tree.Number) and node.value < 0
                own = Precedence.NEGATION if negative else precedence(node)
                waiting.append(["(", node, ")"] if own < loosest else node)
            case CommaList(brackets, items):
                listed = [each for item in items for each in (", ", item)][1:]
                waiting.append([brackets[:1], *listed, brackets[1:]])


def layout(node: tree.Located) -> Part:
    """The parts of one node, in the order written."""
    match node:
        case tree.Name(text):
            return quote_name(text)
        case tree.String(text, raw):
            quote = "'" if '"' in text else '"'
            return f"r{quote}{text}{quote}" if raw else _string(text)
        case tree.Number(value):
            return str(value) if isinstance(value, int) else _decimal(value)
        case tree.Date(day):
            return day.isoformat()
        case tree.Timestamp(moment):
            return moment.isoformat().replace("+00:00", "Z")
        case tree.Boolean(truth):
            return "true" if truth else "false"
        case tree.Template(written=written):
            return ["f", written]
    if isinstance(node, tree.Expr):
        return _expression(node)
    if isinstance(node, tree.TypeExpr):
        return _type(node)
    assert isinstance(node, tree.Statement)
    return _statement(node)


def _statement(node: tree.Statement) -> Part:
    match node:
        case tree.Declaration(role, names, kind, optional):
            return _spaced(role, _declared(CommaList("", names, True), kind, optional))
        case tree.TypeAliasStatement(name, kind):
            return _spaced("type", name, "=", kind)
        case tree.Table(name, path, columns):
            return _spaced("table", name, _after("from", path), _fields(columns))
        case tree.Let(name, parameters, body, override):
            called: Part = [name, CommaList("()", parameters, True) if parameters else None]
            head = _spaced("override" * override, "let", called, "=")
            return [head, Group([SPACE if isinstance(body, tree.Braces) else LINE, body], 1)]
        case tree.Rule(word, name, message, condition, tolerance, dataset, override):
            amount: Part = [tolerance.amount, "%" * tolerance.percent] if tolerance else None
            words = ("override" * override, "dataset" * dataset, word, name)
            head = _spaced(*words, _after("tolerate", amount), message)
            return Group([head, ":", LINE, condition], 1)
        case tree.Include(path):
            return _spaced("include", path)
        case tree.Example(name, base, values, word, expected):
            listed = _values("{}" if word == "allows" else "", expected)
            head = _spaced("example", [name, ":"], base and _spaced(base, "with"))
            return _spaced(head, _value(values), word, None if word == "passes" else listed)
        case tree.Zone(zone):
            return _spaced("zone", zone)
        case tree.Repair(paths, measure, weight, position):
            weighed = _after("weight", weight and Operand(weight, Precedence.OPEN))
            rest = (_after("by", measure), weighed, _after("for", position))
            return _spaced("repair", CommaList("", paths, True), *rest)


def _type(node: tree.TypeExpr) -> Part:
    match node:
        case tree.NamedType(name, low, high, places):
            word = "`optional`" if name.text == "optional" else name
            bounds = _after("in", [low, "..", high] if low or high else None)
            return _spaced([word, ["(", places, ")"] if places else None], bounds)
        case tree.EnumType(members):
            written: list[Part] = [
                [m.low, "..", m.high] if isinstance(m, tree.Range) else m for m in members
            ]
            return CommaList("{}", written, True)
        case tree.RowType(table):
            return _spaced("row", "of", table)
        case tree.SetType(item):
            return _spaced("set", "of", item)
        case tree.SeqType(item, length, least, most):
            size: Part = [least, "..", most] if least or most else length
            word = "ranking" if isinstance(node, tree.RankingType) else "seq"
            return _spaced([word, ["[", size, "]"] if size else None], "of", item)
        case tree.RecordType(fields, table):
            return _spaced("table" * table, _fields(fields))


def _fields(fields: Sequence[tree.FieldDeclaration]) -> Part:
    return CommaList(
        "{}", [_declared(each.name, each.type, each.optional) for each in fields], False
    )


def _declared(names: Part, kind: tree.TypeExpr, optional: bool) -> Part:
    return _spaced([names, ":"], "optional" * optional, kind)


def _value(node: tree.Value) -> Part:
    match node:
        case tree.MissingValue():
            return "missing"
        case tree.Name("missing"):
            return "`missing`"
        case tree.Call(unit, (amount,)):
            return [unit, "(", amount, ")"]
        case tree.ListValue(items):
            return _values("[]", items)
        case tree.RecordValue(fields):
            cells = [_spaced([each.name, ":"], _value(each.value)) for each in fields]
            return CommaList("{}", cells, not any(isinstance(f.value, _COMPOUND) for f in fields))
        case _:
            return node


def _values(brackets: str, values: Sequence[tree.Value]) -> Part:
    filled = not any(isinstance(each, _COMPOUND) for each in values)
    return CommaList(brackets, [_value(each) for each in values], filled)


def _expression(node: tree.Expr) -> Part:
    own = precedence(node)
    tighter = own + 1
    match node:
        case tree.Connective("implies", (left, right)):
            rest = Operand(right, own, precedence(right) == own)
            return Group([Operand(left, tighter), BEFORE_SIGN, "implies", SPACE, rest])
        case tree.Connective(word, operands):
            return _chain([word] * (len(operands) - 1), operands, tighter)
        case tree.Comparison(signs, operands) | tree.Addition(signs, operands):
            return _chain(signs, operands, tighter)
        case tree.Range(low, high):
            return [Operand(low, tighter), "..", Operand(high, tighter)]
        case tree.Braces(items):
            return _expressions("{}", items)
        case tree.Not(operand):
            return _spaced("not", Operand(operand, own))
        case tree.Membership(item, whole, negated):
            return _spaced(Operand(item, tighter), "not" * negated, "in", Operand(whole, tighter))
        case tree.IsMissing(operand, negated):
            return _spaced(Operand(operand, tighter), "is", "not" * negated, "missing")
        case tree.Arithmetic("**", left, right):
            return _spaced(Operand(left, tighter), "**", Operand(right, Precedence.NEGATION))
        case tree.Arithmetic(sign, left, right):
            first = Operand(left, own, precedence(left) == own)
            return Group([first, BEFORE_SIGN, sign, SPACE, Operand(right, tighter)])
        case tree.Negation(operand):
            return ["-", Operand(operand, own)]
        case tree.Index(sequence, position):
            return [Operand(sequence, own), "[", Operand(position, Precedence.OPEN), "]"]
        case tree.Attribute(row, column):
            number = isinstance(row, tree.Number)  # `1.a` is one token.
            return [Operand(row, Precedence.ATOM + 1 if number else own), ".", column]
        case tree.Call(function, arguments):
            return [function, _expressions("()", arguments)]
        case tree.Aggregate(function, loop, arguments):
            terms = Group([loop.body, LINE, "for", SPACE, _loop_head(loop)])
            return [function, CommaList("()", [terms, *arguments], True)]
        case tree.Quantifier(word, loop):
            return Group([Group([word, SPACE, _loop_head(loop)], 2), ":", LINE, loop.body], 1)
        case tree.If(condition, then, otherwise):
            asked, given = Operand(condition, tighter), Operand(then, tighter)
            head = Group(["if", SPACE, asked, LINE, "then", SPACE, given])
            last = otherwise and Operand(otherwise, own, isinstance(otherwise, tree.If))
            return Group([head, [LINE, "else", SPACE, last] if last else None])
    raise AssertionError("a single word has no parts")


def _expressions(brackets: str, nodes: Sequence[tree.Expr]) -> Part:
    short = (*_WORDS, tree.Range, tree.Negation, tree.Attribute, tree.Index)
    return CommaList(brackets, nodes, len(nodes) == 1 or all(isinstance(n, short) for n in nodes))


def _chain(signs: Sequence[str], operands: Sequence[tree.Expr], loosest: int) -> Part:
    parts: list[Part] = [Operand(operands[0], loosest)]
    for sign, operand in zip(signs, operands[1:], strict=True):
        parts += (BEFORE_SIGN, sign, SPACE, Operand(operand, loosest))
    return Group(parts)


def _loop_head(loop: tree.Loop) -> Part:
    head = _spaced(loop.variable, "in", Operand(loop.collection, Precedence.RANGE))
    return [head, LINE, "where", SPACE, Operand(loop.where, Precedence.IFF)] if loop.where else head


def _spaced(*parts: Part) -> Part:
    """Those that are present, with spaces between them."""
    spaced: list[Part] = [each for part in parts if part for each in (SPACE, part)]
    return spaced[1:]


def _after(word: str, part: Part) -> Part:
    return [word, SPACE, part] if part else None


def _string(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in quoted)


def _decimal(value: Fraction) -> str:
    """Every literal is a decimal. Another fraction, in a tree made by code, becomes a division."""
    places = value.denominator.bit_length()
    scaled, remainder = divmod(abs(value.numerator) * 10**places, value.denominator)
    if remainder:
        return f"({value.numerator} / {value.denominator})"
    whole, decimals = divmod(scaled, 10**places)
    return f"{'-' if value < 0 else ''}{whole}.{str(decimals).zfill(places).rstrip('0') or '0'}"
