"""Saying what is wrong with a token that the grammar cannot take, and how to put it right."""

from __future__ import annotations

import re

from reqlang_grammar import common_mistakes
from reqlang_grammar.diagnostics import Mistake
from reqlang_grammar.error_context import ErrorContext, shown
from reqlang_grammar.lexer import BRACKETS, END, unclosed_name
from reqlang_grammar.names import RESERVED, RULE_WORDS, STATEMENT_WORDS, quote_name
from reqlang_grammar.suggestions import did_you_mean
from reqlang_grammar.tree import Span

_FORMS = {
    "input": "input name: type",
    "output": "output name: type",
    "type": "type Name = {a, b}",
    "table": 'table name from "file.csv" {column: type}',
    "let": "let name = expression",
    "rule": 'rule name "message": condition',
    "repair": "repair name by squared weight 2",
    "assume": 'assume name "message": condition',
    "warn": 'warn name "message": condition',
    "dataset": 'dataset rule name "message": condition',
    "include": 'include "base.req"',
    "override": "override rule name: condition",
    "example": "example name: {input: value} passes",
    "zone": 'zone "Europe/Paris"',
}
_NEEDS = {
    "then": "`if`",
    "else": "`if` and `then`",
    "where": "`forall`, `exists` or `for`",
}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "is")
_TYPE_HELP = "a type is `bool`, `int`, `real`, `text`, `date`, `{a, b}`, `set of T` or `seq of T`"
_OPEN_END_HELP = "only a type's range may have an open end; write `a >= 1`"
_NOT_IN_NAMES = ("bool", "int", "real", "optional", "if", "not", "：")
_REST_OF_NAME = re.compile(r"[^\n:,=\"'`#]*(?=[:,\"'])")


def explain(at: ErrorContext) -> Mistake:
    """The first hint that fits, or else what was expected. The most specific hints come first."""
    hints = (
        _unclosed_backtick,
        common_mistakes.foreign_comment,
        _unfinished_statement,
        _name_needing_backticks,
        common_mistakes.foreign_sign,
        common_mistakes.stray_character,
        common_mistakes.foreign_word,
        _reserved_word,
        common_mistakes.foreign_form,
        _brackets,
        _in_a_type,
        _in_an_expression,
        _statement_word,
    )
    for hint in hints:
        if mistake := hint(at):
            return mistake
    form = _FORMS.get(at.statement) if at.in_head else None
    if form and ":" in at.wanted:
        return Mistake(f"expected `:` after {shown(at.back())}", at.token.span, f"write `{form}`")
    return _expected(at, form and f"write `{form}`")


def _expected(at: ErrorContext, advice: str | None) -> Mistake:
    return Mistake(f"expected {at.expected}, found {at.found}", at.token.span, advice)


def _unclosed_backtick(at: ErrorContext) -> Mistake | None:
    """A name may hold a line break, but then it has more likely run on to the next backtick."""
    for token in (at.back(), at.token):
        if "\n" in token.text:
            span = Span(token.span.start, token.span.start + token.text.index("\n"))
            return unclosed_name(span)
    return None


def _unfinished_statement(at: ErrorContext) -> Mistake | None:
    """Statement words are not reserved, so one has been taken for the name that was lacking."""
    word, last = at.back(), at.back(2)
    if not (word.type == at.token.type == "NAME" and word.text in STATEMENT_WORDS and last.text):
        return None
    if at.same_line(last) or not at.same_line(word):
        return None
    advice = f"finish it before the next `{word.text}`"
    if last.text == "..":
        advice = _OPEN_END_HELP
    return Mistake(f"this statement stops short after {shown(last)}", last.span, advice)


def _name_needing_backticks(at: ErrorContext) -> Mistake | None:
    first = at.back()
    declaring = first.type == "NAME" and ":" in at.wanted and not at.after_value
    rest = _REST_OF_NAME.match(at.ahead)
    if not (declaring and rest and at.same_line(first)) or at.token.text[:1] in "=\"'`":
        return None
    if not at.token.text.isprintable() or at.token.text in _NOT_IN_NAMES:
        return None
    span = Span(first.span.start, at.token.span.end + len(rest[0].rstrip()))
    name = at.source.text[span.start : span.end]
    if len(name) > 80 or re.search(r"[`<>{“‘]|\b(forall|exists|input|output|rule) ", name):
        return None
    return Mistake(
        "a name with spaces or signs in it needs backticks",
        span,
        f"write {quote_name(name)}, with the backticks; separate several names with commas",
    )


def _reserved_word(at: ErrorContext) -> Mistake | None:
    word = at.token.text
    if word not in RESERVED or "NAME" not in at.wanted or at.wants_type:
        return None
    # Where a value is wanted, the word is meant as a name only if no operand follows it.
    if at.wants_value and not re.match(r"\s*([=!<>]=|[<>,})*/+]|\Z)", at.ahead):
        return None
    advice = f"to use it as a name, put it in backticks: `{word}`"
    if word in ("true", "false") and at.back().text in ("{", ","):
        advice = f'use the type `bool`, or write `"{word}"` for the word'
    return Mistake(f"`{word}` is a reserved word", at.token.span, advice)


def _brackets(at: ErrorContext) -> Mistake | None:
    opener, word = at.open_bracket, at.token.text
    if opener is None:
        if word in BRACKETS.values():
            return Mistake(f"this `{word}` closes nothing", at.token.span, "remove it")
        return None
    closer = BRACKETS[opener.text]
    if word in BRACKETS.values() and word != closer:
        line, column = at.source.position(opener.span.start)
        advice = f"the `{opener.text}` at line {line}, column {column} needs `{closer}`"
        return Mistake(f"this `{word}` does not match `{opener.text}`", at.token.span, advice)
    if at.token.type == END or (word in STATEMENT_WORDS and re.match(r"\s+[\w`]", at.ahead)):
        return Mistake(f"this `{opener.text}` is never closed", opener.span, f"add `{closer}`")
    return None


def _in_a_type(at: ErrorContext) -> Mistake | None:
    if at.statement not in ("input", "output", "type", "table"):
        return None
    word, last = at.token.text, at.back().text
    if at.wants_type:
        return _expected(at, _TYPE_HELP)
    if "of" in at.wanted and (word not in STATEMENT_WORDS or last == "]"):
        return Mistake(f"expected `of`, found {at.found}", at.token.span, _TYPE_HELP)
    if "optional" in (word, last) and "in" in at.wanted:
        span = (at.token if word == "optional" else at.back()).span
        advice = "it goes straight after a declaration's colon: `input a: optional int`"
        return Mistake("`optional` cannot stand here", span, advice)
    if at.token.type == "DATE":
        advice = "write a rule or an assumption to limit a date, and put a member in quotes"
        return Mistake("a type cannot hold a date", at.token.span, advice)
    if word == "}" and last == "{":
        what = "a table needs a column" if "NUMBER" not in at.wanted else "an enum needs a member"
        return Mistake(what, Span(at.back().span.start, at.token.span.end))
    if "}" in at.wanted and at.back().node and not at.token.text.startswith(":"):
        advice = "separate them with commas"
        if at.statement != "table":
            advice += ', and put a member with spaces or signs in quotes: `"B-PER"`'
        return _expected(at, advice)
    if not at.wants_statement and last != "[" and (last in ("in", "..") or ".." in at.wanted):
        return _expected(at, "write `0..9`, `0..` or `..9`")
    if at.wants_statement and at.same_line(at.back()):
        if word == ",":
            return _expected(at, f"start another `{at.statement}` for a name of another type")
        if word in ("[", "<", "(") or at.token.type == "NUMBER":
            return _expected(at, "write `int in 0..9` for a range, `seq of int` for a sequence")
        if last == ".." and word.lower() not in STATEMENT_WORDS:
            return _expected(at, "the ends of a type's range are numbers; a rule can say more")
    if last == "ranking" and word == "of":
        return _expected(at, "write `ranking[10] of T`, with its length")
    if last == "[":
        return _expected(at, "write `seq[8] of T` for a fixed length, or `seq of T` for any")
    return None


def _in_an_expression(at: ErrorContext) -> Mistake | None:
    word, span = at.token.text, at.token.span
    if at.wants_value:
        if word in ("not", "if", "forall", "exists"):
            return Mistake(f"this `{word}` needs parentheses here", span, f"write `({word} ...)`")
        if ".." in (word, at.back().text):
            return _expected(at, _OPEN_END_HELP)
        if word in _COMPARISONS and at.back().text in ("and", "or"):
            return _expected(at, "repeat the left side: `a > 1 and a < 5`")
        return None
    if "then" in at.wanted:
        return Mistake(f"expected `then`, found {at.found}", span, "write `if a then b`")
    if word == "for":
        advice = "write `forall v in s: ...`, or within a function, `count(v > 0 for v in s)`"
        return Mistake("`for` cannot stand here", span, advice)
    if word in _NEEDS and "NAME" not in at.wanted:
        return Mistake(f"this `{word}` has no {_NEEDS[word]}", span)
    if word in (*_COMPARISONS, "not") and at.after_value:
        advice = "add parentheses, or join the two tests with `and`"
        return Mistake(f"`{word}` does not chain with the test before it", span, advice)
    if (
        word == ","
        and at.wants_statement
        and at.statement in (*RULE_WORDS, "dataset", "override", "let")
    ):
        advice = "join conditions with `and`; write numbers as `1000.5` or `1_000.5`"
        return Mistake("a comma cannot stand here", span, advice)
    if at.back().text == "not":
        return _expected(at, "write `!=` to compare, or `and not` to join conditions")
    quantifiers = [token.text for token in at.pending if token.text in ("forall", "exists")]
    if quantifiers and not at.wants_statement and (":" in at.wanted or not at.after_value):
        return _expected(at, f"write `{quantifiers[-1]} v in collection: condition`")
    return None


def _statement_word(at: ErrorContext) -> Mistake | None:
    if not at.wants_statement:
        return None
    word = at.token.text
    new_line = not at.recent or not at.same_line(at.back())
    if at.token.type == "NAME" and len(word) < 20:
        known = [*STATEMENT_WORDS, *(["and", "implies"] if at.after_value else [])]
        if suggestion := did_you_mean(word, known, likeness=0.7):
            return _expected(at, suggestion)
    if new_line:
        words = ", ".join(f"`{word}`" for word in STATEMENT_WORDS)
        advice = f"a statement starts with one of {words}"
        return _expected(at, advice + ("; join conditions with `and`" if at.after_value else ""))
    if at.token.type == "NAME" and at.back().type == "NAME" and at.after_value:
        return _expected(at, "a name with spaces in it needs backticks, and text needs quotes")
    return None
