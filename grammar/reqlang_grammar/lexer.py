"""Cutting text into tokens.

Lark's own lexers would split `order` into `or der`, and know nothing of combining marks.
"""

from __future__ import annotations

import datetime
import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

from reqlang_grammar.diagnostics import Mistake, shorten
from reqlang_grammar.limits import MAX_DIGITS, MAX_NESTING, MAX_RULES, MAX_TOKENS, too_deep
from reqlang_grammar.names import RESERVED, RULE_WORDS, compose, name_length
from reqlang_grammar.tree import Boolean, Date, Name, Number, Span, String, Template, Timestamp

END = "$END"
STRAY = "STRAY"  # No rule of the grammar takes it, so the parser reports it in its context.
BRACKETS = {"(": ")", "[": "]", "{": "}"}

# Possessive repeats keep every pattern linear, whatever the text. Python before 3.11.5 repeats a
# group correctly in that way only if the group is atomic.
_GAP = r"(?>\s++|\#[^\n]*+)*+"
WORD_PART = r"[^\s\x00-/:-@\[-^`{-\x7f]"  # Beyond ASCII this is too wide; `name_length` decides.
_QUOTED_NAME = r"(?>`[^`]*+`)++"
_STRING = r"""(?:"(?>[^"\\\n]++|\\.)*+"|'(?>[^'\\\n]++|\\.)*+')"""
_RAW = r"""r(?:"[^"\n]*+"|'[^'\n]*+')"""
_DIGITS = r"[0-9]++(?>_[0-9]++)*+"
_TOKEN = re.compile(
    rf"""{_GAP}(?:
        (?P<raw> {_RAW} )
      | (?P<word> (?![0-9]) {WORD_PART}++ )
      | (?P<timestamp> [0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} T [0-9]{{2}}:[0-9]{{2}}
                       (?::[0-9]{{2}}(?:\.[0-9]+)?)? (?:Z|[+-][0-9]{{2}}:[0-9]{{2}})? (?!\w) )
      | (?P<date> [0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}} (?!\w|\.[0-9]) )
      | (?P<clock> 0[1-9]:[0-9]{{2}} )
      | (?P<number> (?> (?: {_DIGITS} (?:\.(?!\.)(?:{_DIGITS})?)? | \.{_DIGITS} )
                        (?:[eE][+-]?{_DIGITS})? ) (?!\w) )
      | (?P<digit_word> \.?[0-9] (?>\w|\.(?!\.))*+ )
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
    rf"""(?P<head> (?<!{WORD_PART}) (?:rule|warn) (?!{WORD_PART})
                   {_GAP} (?:{WORD_PART}++|{_QUOTED_NAME}) {_GAP}
                   (?:tolerate {_GAP} [0-9._]++ {_GAP} %? {_GAP})?
                   (?:(?:f?{_STRING}|{_RAW}){_GAP})? : )
      | \#.* | {_QUOTED_NAME} | (?<!{WORD_PART}){_RAW} | {_STRING} | ["'].*""",
    re.VERBOSE,
)
_COMMENT = re.compile("#.*")
_BRACE = re.compile(r"\{\{?|\}\}?")
_ESCAPE = re.compile(
    r"""\\(?: (?P<json> u[dD][89abAB][0-9a-fA-F]{2} \\u[dD][c-fC-F][0-9a-fA-F]{2}
                      | u(?![dD][89a-fA-F])[0-9a-fA-F]{4}
                      | ["\\/bfnrt] )
            | (?P<apostrophe> ' )
            | (?P<surrogate> u[0-9a-fA-F]{4} )
            | . )""",
    re.VERBOSE,
)


@dataclass(slots=True)
class Token:
    type: str
    """The grammar's terminal. For signs and reserved words, the parser fills it in."""
    text: str
    span: Span
    node: Name | String | Number | Date | Timestamp | Boolean | Template | None = None

    @property
    def name(self) -> Name:
        assert isinstance(self.node, Name)
        return self.node


def scan(text: str, start: int = 0, stop: int = sys.maxsize) -> Iterator[Token]:
    """The tokens of a text, and then one END, placed just after the last of them."""
    open_brackets, piece = 0, ""
    while match := _TOKEN.match(text, start, stop):
        kind = match.lastgroup or ""
        if kind == "raw" and piece in RULE_WORDS:  # Here `r` is the rule's name.
            start = match.start(kind) + 1
            yield _word(piece := "r", Span(start - 1, start))
            continue
        piece, span = match[kind], tuple.__new__(Span, match.span(kind))
        start = span[1]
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
        elif kind == "clock":  # The parser meets `10:30`, which may be a range's end and a body.
            raise time_of_day(piece, span)
        else:
            raise _unclosed(text, span.start) if kind == "unclosed" else _digit_word(piece, span)


def comments(text: str) -> Iterator[Span]:
    """Where each comment is, from its `#` to the end of its line."""
    end = 0
    for token in scan(text):
        for match in _COMMENT.finditer(text, end, token.span.start if token.text else len(text)):
            yield Span(*match.span())
        end = token.span.end


def check_counts(text: str) -> None:
    """Refuse too many tokens or rules before parsing, which would take minutes."""
    if len(text) > MAX_TOKENS:
        for match in islice(_TOKEN.finditer(text), MAX_TOKENS, None):
            if match.lastgroup != "end":
                raise Mistake(
                    f"the file has more than the limit of {MAX_TOKENS:,} words, numbers and signs",
                    Span(*match.span(match.lastgroup or 0)),
                    "move long lists of values into a `table`",
                )
    if text.count("rule") + text.count("warn") > MAX_RULES:
        heads = (match.start() for match in _RULE_HEAD.finditer(text) if match["head"])
        for start in islice(heads, MAX_RULES, None):
            raise Mistake(
                f"the file has more than the limit of {MAX_RULES:,} rules",
                Span(start, start + len("rule")),
                "rules that differ only in their values can be one `forall` over a `table`",
            )


def sizes(text: str) -> tuple[int, int, int]:
    """The bytes, tokens and rules of a text, counted without parsing it."""
    tokens = sum(match.lastgroup != "end" for match in _TOKEN.finditer(text))
    rules = sum(bool(match["head"]) for match in _RULE_HEAD.finditer(text))
    return len(text.encode(errors="surrogatepass")), tokens, rules


def split_template(text: str, string: Span) -> tuple[list[str], list[Span]]:
    """The texts of an f-string, and where the expressions between them are."""
    texts, fields, at, stop = [""], list[Span](), string.start + 1, string.end - 1
    while True:
        brace = _BRACE.search(text, at, stop)
        end = stop if brace is None else brace.start()
        texts[-1] += _string(f'"{text[at:end]}"', Span(at - 1, end + 1)).text
        if brace is None:
            return texts, fields
        at, depth = brace.end(), 1
        if len(brace[0]) == 2:
            texts[-1] += brace[0][0]
            continue
        for token in scan(text, at, stop) if brace[0] == "{" else ():
            if not (depth := depth + (token.text == "{") - (token.text == "}")):
                texts.append("")
                fields.append(Span(at, token.span.start))
                at = token.span.end
                break
        else:
            help = f"write `{brace[0] * 2}` for a brace in the message"
            raise Mistake(f"this `{brace[0]}` has no partner", Span(*brace.span()), help)


def _word(text: str, span: Span) -> Token:
    if text not in RESERVED:
        return _name(text, text, span)
    node = Boolean(text == "true", span=span) if text in ("true", "false") else None
    return Token("", text, span, node)


def _name(name: str, text: str, span: Span) -> Token:
    return Token("NAME", text, span, Name(name if name.isascii() else compose(name), span=span))


def unclosed_name(span: Span) -> Mistake:
    return Mistake("this name has no closing backtick", span, "add one where the name ends")


def _unclosed(text: str, start: int) -> Mistake:
    quote = text[start]
    rest = text[start:].partition("\n")[0].rstrip()
    span = Span(start, start + len(rest))
    if quote == "`":
        return unclosed_name(span)
    if any(curly in rest for curly in "“”‘’"):
        advice = f"close it with a straight `{quote}`, not a curly one"
    elif "\\" + quote in rest:
        advice = r"a backslash escapes the quote after it; write `\\` for a backslash"
    else:
        advice = rf"close it with `{quote}` on the same line; a line break in a string is `\n`"
    return Mistake("this string is never closed", span, advice)


def time_of_day(text: str, span: Span) -> Mistake:
    hour, minute = map(int, text.split(":"))
    clock = (
        f"60 * hour(t) + minute(t) >= {hour} * 60 + {minute}" if minute else f"hour(t) >= {hour}"
    )
    advice = f"for a timestamp `t`, `{clock}` is true from then on"
    return Mistake(f"a time of day cannot be written as `{text}`", span, advice)


def _digit_word(text: str, span: Span) -> Mistake:
    word = shorten(text)
    return Mistake(
        f"`{word}` is neither a number nor a name",
        span,
        "a name that starts with a digit goes in backticks; to multiply, write `*`",
    )


def _number(text: str, span: Span) -> Number:
    if text.isdigit() and text[0] != "0" and len(text) <= MAX_DIGITS:
        return Number(int(text), span=span)
    mantissa, _, exponent = text.replace("_", "").lower().partition("e")
    whole, point, decimals = mantissa.partition(".")
    decimals = decimals.rstrip("0")
    digits = (whole + decimals).lstrip("0") or "0"
    # Twenty digits of an exponent are enough to tell that it is too large.
    power = int(exponent.lstrip("+-0")[:20] or "0")
    shift = (-power if exponent.startswith("-") else power) - len(decimals)
    if max(len(digits), len(digits) + shift, -shift) > MAX_DIGITS:
        raise Mistake(f"this number is longer than the limit of {MAX_DIGITS} digits", span)
    if point or exponent:
        return Number(Fraction(int(digits) * 10 ** max(shift, 0), 10 ** max(-shift, 0)), span=span)
    if whole.startswith("0") and digits != "0":
        raise Mistake(
            "a whole number cannot start with 0",
            span,
            f'write `{shorten(digits)}` for a number, `"{shorten(text)}"` for text, '
            "or a date as `2024-01-31`",
        )
    return Number(int(digits), span=span)


def _date(text: str, span: Span) -> Date:
    try:
        return Date(datetime.date.fromisoformat(text), span=span)
    except ValueError:
        raise Mistake(
            f"there is no such date as `{text}`",
            span,
            "a date is year-month-day; to subtract numbers, put spaces round each `-`",
        ) from None


def _timestamp(text: str, span: Span) -> Timestamp:
    try:
        return Timestamp(datetime.datetime.fromisoformat(text), span=span)
    except ValueError:
        raise Mistake(
            f"there is no such time as `{shorten(text)}`", span, "write it as `2024-05-15T15:00:00`"
        ) from None


def _raw_string(text: str, span: Span) -> String:
    return String(compose(text[2:-1]), True, span=span)


def _string(text: str, span: Span) -> String:
    def unescape(match: re.Match[str]) -> str:
        if match["json"]:
            return str(json.loads(f'"{match[0]}"'))
        if match["apostrophe"]:
            return "'"
        place = Span(span.start + 1 + match.start(), span.start + 1 + match.end())
        if match["surrogate"]:
            raise Mistake(
                f"`{match[0]}` is only half of a character", place, "write the character itself"
            )
        raise Mistake(
            f"`{match[0]}` is not an escape",
            place,
            r"write `\\` for a backslash; the escapes are JSON's, such as `\n` and `\u00e9`. "
            'A string written `r"…"` has no escapes',
        )

    return String(compose(_ESCAPE.sub(unescape, text[1:-1])), span=span)


_LITERALS: dict[str, tuple[str, Callable[[str, Span], Number | Date | Timestamp | String]]] = {
    "number": ("NUMBER", _number),
    "date": ("DATE", _date),
    "timestamp": ("DATE", _timestamp),
    "string": ("STRING", _string),
    "raw": ("STRING", _raw_string),
}
