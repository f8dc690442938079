r"""RE2's patterns, piece by piece and in the dialect of Polars.

The two look alike, but differ on `\d`, `\b`, `[a&&b]`, `\<`, `a{,2}` and more. So nothing is passed
on as it stands: each piece is read as RE2 reads it, and written in a form that has one meaning.
A pattern with any other piece has no translation, and RE2 itself matches it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

_CHARACTER = r"\\x[0-9a-fA-F]{2} | \\x\{[0-9a-fA-F]+\} | \\[afnrtv] | \\[ -/:-@\[-`{-~] | [^\\]"
_NAMED_CLASS = r"\\[dDsSwW] | \\[pP] (?: [LMNPSZ] | \{[LMNPSZ][a-z]?\} )"
_COUNT = "(?:0|[1-9][0-9]{0,3})"
_PIECE = re.compile(
    rf"""(?P<flags> \A \(\? [ims]+ \) | \(\? [ims]+ : )
       | (?P<group> \( (?: \?: | \?P?<\w+> | (?!\?) ) )
       | (?P<same> [.^$|)*+?] | \\[Az] | \{{ {_COUNT} (?: , {_COUNT}? )? \}} )
       | (?P<boundary> \\b )
       | (?P<named> {_NAMED_CLASS} )
       | (?P<open> \[ \^? )
       | (?! [({{] ) (?P<character> {_CHARACTER} )""",
    re.VERBOSE,
)
_MEMBER = re.compile(
    rf"""(?P<posix> \[: \^? [a-z]+ :\] )
       | (?P<named> {_NAMED_CLASS} )
       | (?! \[: ) (?P<low> {_CHARACTER} )
         (?: - (?! \] ) (?P<high> {_CHARACTER} ) | (?! -[^\]] ) )""",
    re.VERBOSE,
)
_ASCII_CLASSES = {"d": "0-9", "s": r"\t\n\f\r\x20", "w": "0-9A-Za-z_"}
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v", strict=True))


class PatternPiece(NamedTuple):
    kind: str | None  # Its group in `_PIECE`.
    spelt: str  # In a form that has one meaning.
    written: str


@dataclass(frozen=True)
class Translation:
    pattern: str
    # By `\p` or by ignoring case. The two libraries may know different versions of Unicode.
    reads_unicode_tables: bool


@lru_cache(maxsize=1024)
def translate(pattern: str) -> Translation | None:
    """A pattern that Polars finds in just those texts that RE2 matches whole. RE2 must take it."""
    if (pieces := pieces_of(pattern)) is None:
        return None
    whole = "".join(r"(?-u:\b)" if kind == "boundary" else spelt for kind, spelt, _ in pieces)
    ignores_case = any(kind == "flags" and "i" in spelt for kind, spelt, _ in pieces)
    return Translation(rf"\A(?:{whole})\z", ignores_case or r"\p" in whole.lower())


def pieces_of(pattern: str) -> list[PatternPiece] | None:
    """`None` if a piece has no translation. RE2 must take the pattern."""
    written, at = [], 0
    while at < len(pattern):
        if (piece := _PIECE.match(pattern, at)) is None:
            return None
        at, spelt = piece.end(), piece[0]
        match piece.lastgroup:
            case "group":
                spelt = "(?:"
            case "named":
                spelt = _named_class(spelt)
            case "character":
                spelt = _character(spelt)
            case "open":
                if (members := _members(pattern, at)) is None:
                    return None
                spelt, at = f"{spelt}{members[0]}]", members[1]
        written.append(PatternPiece(piece.lastgroup, spelt, pattern[piece.start() : at]))
    return written


def literal(text: str) -> str:
    """The pattern of just this text."""
    return "".join(rf"\x{{{ord(character):x}}}" for character in text)


def _members(pattern: str, start: int) -> tuple[str, int] | None:
    """The inside of a class, and the position after its bracket."""
    written, at = [], start
    while at == start or pattern[at] != "]":  # A bracket that comes first is a member.
        if (member := _MEMBER.match(pattern, at)) is None:
            return None
        at = member.end()
        if member["low"]:
            written.append("-".join(map(_character, filter(None, member.group("low", "high")))))
        else:
            written.append(member["posix"] or _named_class(member["named"]))
    return "".join(written), at + 1


def _named_class(spelt: str) -> str:
    members = _ASCII_CLASSES.get(spelt[1].lower())
    return spelt if members is None else f"[{'^' * spelt[1].isupper()}{members}]"


def _character(spelt: str) -> str:
    if spelt.startswith(r"\x"):
        return literal(chr(int(spelt[2:].strip("{}"), 16)))
    return literal(spelt if len(spelt) == 1 else _CONTROLS.get(spelt[1], spelt[1]))
