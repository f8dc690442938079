"""Reading PiShield's files: Horn rules and clauses over labels, or linear inequalities."""

from __future__ import annotations

import re

from reqlang.analysis.formats.imported import (
    Addend,
    ColumnLiteral,
    Implication,
    Inequality,
    LabelRules,
    LinearRules,
    Lines,
    clause_of,
)
from reqlang_grammar import MAX_DIGITS, Source, SyntaxFault, parse_expression

# Possessive repeats keep every pattern linear, whatever the text.
_NUMBER = r"(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?>[eE][+-]?[0-9]++)?+"
_VARIABLE = re.compile(r"y_([0-9]++)")
_TERM = re.compile(rf"\s*+([+-]?)\s*+(?:({_NUMBER})\s*+\*?\s*+)?{_VARIABLE.pattern}\s*+")
_BOUND = re.compile(rf"([+-]?)\s*+({_NUMBER})")
_LITERAL = re.compile(rf"(not\s++)?{_VARIABLE.pattern}")
_HORN_LITERAL = re.compile(r"(n?)([0-9]++)")
_OR = re.compile(r"\bor\b")
_NEGATED = {">=": "<", ">": "<="}


def read_pishield(lines: Lines) -> LabelRules | LinearRules:
    first = next(iter(lines), "")
    linear = ":-" not in first and re.search(r"^ordering\b|[<=>]", first)
    return _linear_rules(lines) if linear else _label_rules(lines)


def _label_rules(lines: Lines) -> LabelRules:
    rules: dict[str, Implication] = {}
    for line in lines:
        rules[f"line_{lines.number}"] = (_horn_rule if ":-" in line else _clause)(line, lines)
        lines.allow_rules(len(rules))
    columns = (lit.column for rule in rules.values() for lit in rule.premises + rule.conclusions)
    return LabelRules(max(columns, default=-1) + 1, rules, size_is_stated=False)


def _horn_rule(line: str, lines: Lines) -> Implication:
    before, _, body = line.partition(":-")
    words = before.split()
    if len(words) not in (1, 2):  # The first of two is a tag, which PiShield ignores too.
        raise lines.unexpected("one literal before `:-`, after an optional tag", before.strip())
    head, *premises = (
        _literal(_HORN_LITERAL, word, "a literal such as `12` or `n12`", lines)
        for word in [words[-1], *body.split()]
    )
    return Implication(tuple(premises), (head,))


def _clause(line: str, lines: Lines) -> Implication:
    wanted = "a literal such as `y_0` or `not y_0`"
    return clause_of([_literal(_LITERAL, part.strip(), wanted, lines) for part in _OR.split(line)])


def _literal(pattern: re.Pattern[str], text: str, wanted: str, lines: Lines) -> ColumnLiteral:
    literal = pattern.fullmatch(text)
    if not literal:
        raise lines.unexpected(wanted, text)
    return ColumnLiteral(lines.column(literal[2]), not literal[1])


def _linear_rules(lines: Lines) -> LinearRules:
    columns: set[int] = set()
    rules: dict[str, tuple[Inequality, ...]] = {}
    for line in lines:
        first, *rest = line.split()
        if first == "ordering":
            columns.update(_ordered_column(word, lines) for word in rest)
            continue
        choices = tuple(_inequality(part.strip(), lines) for part in _OR.split(line))
        columns.update(term.column for choice in choices for term in choice.terms)
        rules[f"line_{lines.number}"] = choices
        lines.allow_rules(len(rules))
    return LinearRules(frozenset(columns), rules)


def _ordered_column(word: str, lines: Lines) -> int:
    variable = _VARIABLE.fullmatch(word)
    if not variable:
        raise lines.unexpected("a variable such as `y_0`", word)
    return lines.column(variable[1])


def _inequality(text: str, lines: Lines) -> Inequality:
    relation = ">=" if ">=" in text else ">"
    left, found, right = text.removeprefix("neg").partition(relation)
    if not found:
        raise lines.unexpected("an inequality with `>=` or `>`", text)
    terms = _sum(left.strip(), lines)
    bound = _BOUND.fullmatch(right.strip())
    if not bound:
        raise lines.unexpected(f"a number after `{relation}`", right.strip())
    # PiShield itself turns `neg S >= c` into `-S > c`, which is the negation only if c is 0.
    relation = _NEGATED[relation] if text.startswith("neg") else relation
    return Inequality(terms, relation, bound[1].strip("+") + _numeral(bound[2], lines))


def _sum(text: str, lines: Lines) -> tuple[Addend, ...]:
    terms: list[Addend] = []
    position = 0
    while position < len(text) or not terms:
        term = _TERM.match(text, position)
        if not term or (terms and not term[1]):
            wanted = "a term such as `+ y_1` or `- 0.5y_2`"
            raise lines.unexpected(wanted, text[position:])
        sign, factor, digits = term.groups()
        terms.append(Addend(sign == "-", factor and _numeral(factor, lines), lines.column(digits)))
        position = term.end()
    return tuple(terms)


def _numeral(text: str, lines: Lines) -> str:
    """The number as a rule file may spell it."""
    text = re.sub(r"^0+(?=[0-9])", "", text)
    if len(text) > MAX_DIGITS or "e" in text.lower():
        try:
            parse_expression(Source("", text))
        except SyntaxFault:
            raise lines.unexpected(f"a number of at most {MAX_DIGITS} digits", text) from None
    return text
