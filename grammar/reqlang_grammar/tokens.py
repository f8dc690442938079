"""Cutting text into tokens.

Lark's own lexers would split `order` into `or der`, and know nothing of combining marks.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from reqlang_grammar.faults import Mistake
from reqlang_grammar.limits import MAX_NESTING, MAX_RULES, too_deep
from reqlang_grammar.literals import read_date, read_number, read_string
from reqlang_grammar.tree import Boolean, Date, Name, Number, Span, String
from reqlang_grammar.words import RESERVED, compose, name_length, shorten

END = "$END"
STRAY = "STRAY"  # No rule of the grammar takes it, so the parser reports it in its context.
BRACKETS = {"(": ")", "[": "]", "{": "}"}

# Possessive repeats keep every pattern linear, whatever the text.
_GAP = r"(?:\s++|\#[^\n]*+)*+"
_WORD_PART = r"[^\s\x00-/:-@\[-^`{-\x7f]"  # Beyond ASCII this is too wide; `name_length` decides.
_QUOTED_NAME = r"(?:`[^`]*+`)++"
_STRING = r"""(?:"(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+')"""
_DIGITS = r"[0-9]++(?:_[0-9]++)*+"
_TOKEN = re.compile(
    rf"""{_GAP}(?:
        (?P<word> (?![0-9]) {_WORD_PART}++ )
      | (?P<date> [0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} (?!\w|\.[0-9]) )
      | (?P<number> (?> (?: {_DIGITS} (?:\.(?!\.)(?:{_DIGITS})?)? | \.{_DIGITS} )
                        (?:[eE][+-]?{_DIGITS})? ) (?!\w) )
      | (?P<digit_word> \.?[0-9] (?:\w|\.(?!\.))*+ )
      | (?P<sign> [=!<>]= | \*\* | // | \.\. | [-+*/%<>=:,.()\[\]{{}}] )
      | (?P<string> {_STRING} )
      | (?P<quoted_name> {_QUOTED_NAME} )
      | (?P<unclosed> ["'`] )
      | (?P<stray> . )
      | (?P<end> \Z )
    )""",
    re.VERBOSE,
)
_RULE_HEAD = re.compile(
    rf"""(?P<head> (?<!{_WORD_PART}) rule (?!{_WORD_PART})
                   {_GAP} (?:{_WORD_PART}++|{_QUOTED_NAME}) {_GAP} (?:{_STRING}{_GAP})? : )
      | \#.* | {_QUOTED_NAME} | {_STRING} | ["'].*""",
    re.VERBOSE,
)
_LITERALS: dict[str, tuple[str, Callable[[str, Span], Number | Date | String]]] = {
    "number": ("NUMBER", read_number),
    "date": ("DATE", read_date),
    "string": ("STRING", read_string),
}


@dataclass(slots=True)
class Token:
    type: str
    """The grammar's terminal. For signs and reserved words, the parser fills it in."""
    text: str
    span: Span
    node: Name | String | Number | Date | Boolean | None = None

    @property
    def name(self) -> Name:
        assert isinstance(self.node, Name)
        return self.node


def scan(text: str) -> Iterator[Token]:
    """The tokens of a text, and then one END, placed just after the last of them."""
    open_brackets = 0
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or ""
        piece, span = match[kind], Span(*match.span(kind))
        if kind == "sign":
            open_brackets += (piece in "([{") - (piece in ")]}")
            if open_brackets > MAX_NESTING:
                raise too_deep(span)
            yield Token("", piece, span)
        elif kind == "word":
            length = len(piece) if piece.isascii() else name_length(piece)
            if length == len(piece):
                yield _word(piece, span)
                continue
            cut = span.start + length
            if length:
                yield _word(piece[:length], Span(span.start, cut))
            yield Token(STRAY, piece[length], Span(cut, cut + 1))
        elif kind in _LITERALS:
            terminal, read = _LITERALS[kind]
            yield Token(terminal, piece, span, read(piece, span))
        elif kind == "quoted_name":
            yield _name(piece[1:-1].replace("``", "`"), piece, span)
        elif kind == "end":
            yield Token(END, "", Span(match.start(), match.start()))
            return
        elif kind == "stray":
            yield Token(STRAY, piece, span)
        else:
            raise _unclosed(text, span.start) if kind == "unclosed" else _digit_word(piece, span)


def check_rule_count(text: str) -> None:
    """Refuse too many rules at a glance, since parsing them all first would take far longer."""
    if text.count("rule") > MAX_RULES:
        heads = (match.start() for match in _RULE_HEAD.finditer(text) if match["head"])
        for start in islice(heads, MAX_RULES, None):
            raise Mistake(
                f"the file has more than the limit of {MAX_RULES:,} rules",
                Span(start, start + len("rule")),
                "rules that differ only in their values can be one `forall` over a `table`",
            )


def _word(text: str, span: Span) -> Token:
    if text not in RESERVED:
        return _name(text, text, span)
    node = Boolean(text == "true", span=span) if text in ("true", "false") else None
    return Token("", text, span, node)


def _name(name: str, text: str, span: Span) -> Token:
    return Token("NAME", text, span, Name(compose(name), span=span))


def _unclosed(text: str, start: int) -> Mistake:
    quote = text[start]
    rest = text[start:].partition("\n")[0].rstrip()
    span = Span(start, start + len(rest))
    if quote == "`":
        return Mistake("this name has no closing backtick", span, "add one where the name ends")
    if any(curly in rest for curly in "“”‘’"):
        advice = f"close it with a straight `{quote}`, not a curly one"
    elif "\\" + quote in rest:
        advice = r"a backslash escapes the quote after it; write `\\` for a backslash"
    else:
        advice = rf"close it with `{quote}` on the same line; a line break in a string is `\n`"
    return Mistake("this string is never closed", span, advice)


def _digit_word(text: str, span: Span) -> Mistake:
    word = shorten(text)
    return Mistake(
        f"`{word}` is neither a number nor a name",
        span,
        "a name that starts with a digit goes in backticks; to multiply, write `*`",
    )
