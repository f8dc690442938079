"""Printing a syntax tree as text that parses to the same tree."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from fractions import Fraction

from reqlang_grammar import tree
from reqlang_grammar.names import quote_name
from reqlang_grammar.tree import Precedence, precedence


def unparse(node: tree.File | tree.Statement | tree.TypeExpr | tree.Expr) -> str:
    """The text of a node, with a line for each statement. Comments and layout are not kept."""
    match node:
        case tree.File(statements):
            return "".join(unparse(statement) + "\n" for statement in statements)
        case tree.Declaration(role, names, kind, optional):
            return f"{role} {_commas(names)}: {_declared(kind, optional)}"
        case tree.TypeAliasStatement(name, kind):
            return f"type {unparse(name)} = {unparse(kind)}"
        case tree.Table(name, path, columns):
            return f"table {unparse(name)}{_after(' from ', path)} {_fields(columns)}"
        case tree.Let(name, parameters, body, override):
            head = f"({_commas(parameters)})" if parameters else ""
            return f"{'override ' * override}let {unparse(name)}{head} = {unparse(body)}"
        case tree.Rule(word, name, message, condition, tolerance, dataset, override):
            head = f"{'override ' * override}{'dataset ' * dataset}{word} {unparse(name)}"
            if tolerance:
                head += f" tolerate {unparse(tolerance.amount)}{'%' * tolerance.percent}"
            said = (
                f" f{message.written}"
                if isinstance(message, tree.Template)
                else _after(" ", message)
            )
            return f"{head}{said}: {unparse(condition)}"
        case tree.Include(path):
            return f"include {unparse(path)}"
        case tree.Example(name, base, values, word, expected):
            head = f"example {unparse(name)}: " + (f"{unparse(base)} with " if base else "")
            listed = ", ".join(map(_value, expected))
            listed = f"{{{listed}}}" if word == "allows" else listed
            return f"{head}{_value(values)} {word} {listed}".rstrip()
        case tree.Zone(zone):
            return f"zone {unparse(zone)}"
        case tree.Repair(paths, measure, weight, position):
            head = f"repair {_commas(paths)}" + (f" by {measure}" if measure else "")
            return head + _after(" weight ", weight) + _after(" for ", position)
        case tree.NamedType(name, low, high, places):
            text = "`optional`" if name.text == "optional" else unparse(name)
            text += f"({unparse(places)})" if places else ""
            return f"{text} in {_after('', low)}..{_after('', high)}" if low or high else text
        case tree.EnumType(members):
            return f"{{{_commas(members)}}}"
        case tree.RowType(table):
            return f"row of {unparse(table)}"
        case tree.RankingType(item, length):
            return f"ranking[{_after('', length)}] of {unparse(item)}"
        case tree.SetType(item):
            return f"set of {unparse(item)}"
        case tree.SeqType(item, length, least, most):
            size = f"[{unparse(length)}]" if length else ""
            size = f"[{_after('', least)}..{_after('', most)}]" if least or most else size
            return f"seq{size} of {unparse(item)}"
        case tree.RecordType(fields, table):
            return "table " * table + _fields(fields)
        case _:
            return _expression(node)


def _value(node: tree.Value) -> str:
    match node:
        case tree.MissingValue():
            return "missing"
        case tree.Name("missing"):
            return "`missing`"
        case tree.ListValue(items):
            return f"[{', '.join(map(_value, items))}]"
        case tree.RecordValue(fields):
            return "{" + ", ".join(f"{unparse(f.name)}: {_value(f.value)}" for f in fields) + "}"
        case _:
            return _expression(node)


def _expression(node: tree.Expr) -> str:
    own = precedence(node)
    tighter = own + 1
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
        case tree.Range(low, high):
            return f"{_operand(low, tighter)}..{_operand(high, tighter)}"
        case tree.Braces(items):
            return f"{{{_commas(items)}}}"
        case tree.Not(operand):
            return f"not {_operand(operand, own)}"
        case tree.Connective("implies", (left, right)):
            return f"{_operand(left, tighter)} implies {_operand(right, own)}"
        case tree.Connective(word, operands):
            return _chain([word] * (len(operands) - 1), operands, tighter)
        case tree.Comparison(signs, operands) | tree.Addition(signs, operands):
            return _chain(signs, operands, tighter)
        case tree.Membership(item, collection, negated):
            return _chain(["not in" if negated else "in"], (item, collection), tighter)
        case tree.IsMissing(operand, negated):
            return f"{_operand(operand, tighter)} is {'not ' if negated else ''}missing"
        case tree.Arithmetic("**", left, right):
            return f"{_operand(left, tighter)} ** {_operand(right, Precedence.NEGATION)}"
        case tree.Arithmetic(sign, left, right):
            return f"{_operand(left, own)} {sign} {_operand(right, tighter)}"
        case tree.Negation(operand):
            return f"-{_operand(operand, own)}"
        case tree.Index(sequence, position):
            return f"{_operand(sequence, own)}[{_expression(position)}]"
        case tree.Attribute(tree.Number() as number, column):
            return f"({_expression(number)}).{quote_name(column.text)}"  # `1.a` is one token.
        case tree.Attribute(row, column):
            return f"{_operand(row, own)}.{quote_name(column.text)}"
        case tree.Call(function, arguments):
            return f"{quote_name(function.text)}({_commas(arguments)})"
        case tree.Aggregate(function, loop, arguments):
            terms = f"{_expression(loop.body)} for {_loop_head(loop)}"
            rest = f", {_commas(arguments)}" if arguments else ""
            return f"{quote_name(function.text)}({terms}{rest})"
        case tree.Quantifier(word, loop):
            return f"{word} {_loop_head(loop)}: {_expression(loop.body)}"
        case tree.If(condition, then, otherwise):
            head = f"if {_operand(condition, tighter)} then {_operand(then, tighter)}"
            return head + _after(" else ", otherwise)


def _operand(node: tree.Expr, loosest: int) -> str:
    text = _expression(node)
    negative = isinstance(node, tree.Number) and node.value < 0
    own = Precedence.NEGATION if negative else precedence(node)
    return f"({text})" if own < loosest else text


def _chain(signs: Sequence[str], operands: Sequence[tree.Expr], loosest: int) -> str:
    first, *rest = [_operand(operand, loosest) for operand in operands]
    return first + "".join(f" {sign} {text}" for sign, text in zip(signs, rest, strict=True))


def _loop_head(loop: tree.Loop) -> str:
    head = f"{quote_name(loop.variable.text)} in {_operand(loop.collection, Precedence.RANGE)}"
    return f"{head} where {_operand(loop.where, Precedence.IFF)}" if loop.where else head


def _commas(nodes: Iterable[tree.Expr]) -> str:
    return ", ".join([_expression(node) for node in nodes])


def _after(prefix: str, node: tree.Expr | None) -> str:
    return "" if node is None else prefix + _expression(node)


def _fields(fields: Iterable[tree.TableColumn]) -> str:
    cells = (f"{unparse(each.name)}: {_declared(each.type, each.optional)}" for each in fields)
    return f"{{{', '.join(cells)}}}"


def _declared(kind: tree.TypeExpr, optional: bool) -> str:
    return f"optional {unparse(kind)}" if optional else unparse(kind)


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
