"""Hints for what people write who come from Python, SQL, R, mathematics and word processors."""

from __future__ import annotations

import re
import unicodedata

from reqlang_grammar.diagnostics import Mistake, shorten
from reqlang_grammar.error_context import ErrorContext, shown
from reqlang_grammar.lexer import END, STRAY, time_of_day
from reqlang_grammar.names import RESERVED
from reqlang_grammar.tree import Span

_SIGNS_FOR = {
    "write `and`": "&& & ∧",
    "write `or`": "|| | ∨",
    "write `not`": "! ~ ¬",
    "write `implies`": "-> => ==> --> → ⇒ ⟹",
    "write `iff`": "<-> <=> ↔ ⇔",
    "write `==` to compare": "= ===",
    "write `!=`": "<> !== ~= /= ≠",
    "write `<=`": "=< ≤",
    "write `>=`": "≥",
    "write `**` for a power": "^ ² ³",
    "write `*`": "× ⋅",
    "write `/`": "÷",
    "write a plain `-`": "− – —",
    "write `in`": "%in% ∈",
    "write `not in`": "∉",
    "write `forall`": "∀",
    "write `exists`": "∃",
    "write `..`": "… ...",
    "write `if a then b else c`": "?",
}
_SIGNS = {sign: advice for advice, signs in _SIGNS_FOR.items() for sign in signs.split()}
_LONGEST_FIRST = sorted(_SIGNS, key=len, reverse=True)
_WORDS = {
    "xor": "write `a != b` for exactly one of two conditions",
    "elif": "write `else if`",
    "elseif": "write `else if`",
    "between": "write `a in 1..5`, which includes both ends",
    "like": "use `contains`, `starts_with` or `ends_with`",
    "contains": "write `contains(a, b)` for text, or `b in a` for a set",
    "mod": "write `%`",
    "equals": "write `==`",
    "unless": "write `or`",
}


def foreign_sign(at: ErrorContext) -> Mistake | None:
    """A sign such as `->`, of which the parser may have taken the first part."""
    text, (start, end) = at.source.text, at.token.span
    if at.token.node or at.token.type == END:
        return None
    for sign in _LONGEST_FIRST:
        first = text.find(sign, max(0, end - len(sign)), start + len(sign))
        if first < 0 or (sign in ("=", "?") and not at.after_value):
            continue
        advice = _SIGNS[sign]
        if sign == "=>":
            advice += ", or `>=` to compare"
        return Mistake(f"`{sign}` is not an operator", Span(first, first + len(sign)), advice)
    return None


def foreign_word(at: ErrorContext) -> Mistake | None:
    """A word such as `AND`. One such as `NOT` was taken for a name, and the next token fails."""
    if at.token.type == "NAME" and at.after_value and at.token.text.lower() in _WORDS:
        advice = _WORDS[at.token.text.lower()]
        return Mistake(f"{shown(at.token)} is not an operator", at.token.span, advice)
    for token in (at.token, at.back()):
        word = token.text.lower()
        if token.type == "NAME" and word in RESERVED - {"true", "false"}:
            return Mistake(f"{shown(token)} must be in lower case", token.span, f"write `{word}`")
    return None


def foreign_comment(at: ErrorContext) -> Mistake | None:
    """`//` and `--` are arithmetic, so a comment after them fails only some words later."""
    text = at.source.text
    prose = at.back().type == "NAME" and at.token.node and at.token.text not in ("AND", "OR")
    line_start = at.source.line_span(at.token.span.start).start
    for token in filter(at.same_line, (*at.recent, at.token)):
        span = Span(token.span.start, token.span.start + 2)
        mark = text[span.start : span.end]
        if mark == "/*" or (
            mark in ("//", "--") and (prose or not text[line_start : span.start].strip())
        ):
            return Mistake(f"`{mark}` does not start a comment", span, "a comment starts with `#`")
    return None


def stray_character(at: ErrorContext) -> Mistake | None:
    if at.token.type != STRAY:
        return None
    character, span = at.token.text, at.token.span
    if character == ";":
        return Mistake("`;` is not needed", span, "remove it; join conditions with `and`")
    if character in "“”„‘’‚«»":
        return Mistake(f"`{character}` is not a straight quote", span, "write `\"` or `'`")
    if character == "\\":
        return Mistake("`\\` is not needed", span, "remove it; a statement may run over many lines")
    if not character.isprintable():
        name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        return Mistake(f"there is an invisible character here, {name}", span, "remove it")
    plain = unicodedata.normalize("NFKC", character)
    if plain != character and plain.isascii():
        advice = f"write a plain `{plain}`"
    else:
        advice = "put text in quotes, and a name with such characters in backticks"
    return Mistake(f"`{character}` has no meaning here", span, advice)


def foreign_form(at: ErrorContext) -> Mistake | None:
    word, span = at.token.text, at.token.span
    bracket = at.open_bracket.text if at.open_bracket else ""
    unfinished = [token.text for token in at.pending]
    if "missing" in at.wanted:
        test = "is not missing" if at.back().text == "not" else "is missing"
        if word.lower() in ("null", "none", "na", "nan", "nil", "empty", "blank", "missing"):
            return Mistake(f"expected `missing`, found {at.found}", span, f"write `{test}`")
        sign = "!=" if at.back().text == "not" else "=="
        advice = f"write `{sign}` to compare, or `{test}` to test for a value"
        return Mistake(f"expected `missing`, found {at.found}", span, advice)
    if word == "[" and (at.wants_value or at.wants_type or ".." in at.wanted):
        advice = "write `{a, b}` for a choice of values, or `1..5` for a range"
        return Mistake("square brackets do not make a list", span, advice)
    if word == "," and unfinished[-2:] == ["in", "("]:
        return Mistake("parentheses do not make a list", at.pending[-1].span, "write `{a, b}`")
    if word == ":" and bracket == "[":
        advice = "write `forall i in 1..3: ...` to speak of some positions"
        return Mistake("a sequence cannot be sliced", span, advice)
    if at.back().type == "NUMBER" and at.same_line(number := at.back()):
        if clock := re.match(r"[0-9]{1,2}:[0-9]{2}\b", number.text + word + at.ahead):
            return time_of_day(clock[0], Span(number.span.start, span.end + 2))
        if (unit := word.removesuffix("s")) in ("second", "minute", "hour", "day"):
            advice = f"for a duration, write `{unit}s({shorten(number.text)})`"
            return Mistake("a unit cannot follow a number", span, advice)
    if word == "if" and "where" in at.wanted:
        return Mistake("a filter starts with `where`, not `if`", span, "write `where`")
    if word == "if" and at.after_value and at.same_line(at.back()):
        return Mistake("`if` cannot follow a value", span, "write `if c then a else b`")
    if word == "(" and unfinished[-2:-1] == ["."]:
        advice = f"write `{at.back().text}(a)`, with the value as its first argument"
        return Mistake("a function cannot be called with a dot", at.back().span, advice)
    if at.wants_value and at.back().text == "%" and at.back(2).type == "NUMBER":
        return Mistake(
            "`%` is a remainder, not a percentage", at.back().span, "write `0.05` for 5%"
        )
    if word == "*" and (at.back(2).text.lower(), at.back().text) == ("count", "("):
        return Mistake("`*` does not stand for the rows", span, "write `len(rows)`")
    if word == "+" and at.wants_value:
        return Mistake("`+` needs a value on its left", span, "remove it")
    return None
