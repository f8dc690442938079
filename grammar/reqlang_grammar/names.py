"""Which words are names, and how they are spelt."""

from __future__ import annotations

import unicodedata
from itertools import groupby

RESERVED = frozenset(
    {"and", "or", "not", "implies", "iff", "if", "then", "else"}
    | {"forall", "exists", "in", "is", "where", "for", "true", "false"}
)
RULE_WORDS = ("assume", "rule", "warn")
STATEMENT_WORDS = (
    *("input", "output", "type", "table", "let"),
    *RULE_WORDS,
    *("dataset", "repair", "zone", "include", "override", "example"),
)

_LETTERS = frozenset({"Lu", "Ll", "Lt", "Lm", "Lo", "Nl"})
_MARKS_AND_DIGITS = frozenset({"Mn", "Mc", "Me", "Nd"})
# Persian and Indic words hold joiners, and Catalan and Japanese ones a middle dot.
_INSIDE_WORDS = "\u200c\u200d\u00b7\u30fb"
_SHORT = 1000  # Characters. So few are sorted quickly in any way.


def name_length(text: str) -> int:
    """How many characters at the start of the text make a bare word."""
    for length, character in enumerate(text):
        category = unicodedata.category(character)
        starts = category in _LETTERS or character == "_"
        if not (
            starts or (length and (category in _MARKS_AND_DIGITS or character in _INSIDE_WORDS))
        ):
            return length
    return len(text)


def quote_name(text: str) -> str:
    """The name as a rule file writes it: bare if it can be, and otherwise in backticks."""
    if text and text not in RESERVED and name_length(text) == len(text):
        return text
    return "`" + text.replace("`", "``") + "`"


def compose(text: str) -> str:
    """The text in NFC. Python's own sort of a run of marks is quadratic, so ours goes first."""
    if len(text) < _SHORT:
        return unicodedata.normalize("NFC", text)
    if unicodedata.is_normalized("NFC", text):
        return text
    pieces = "".join(unicodedata.normalize("NFD", character) for character in text)
    runs = groupby(pieces, lambda character: unicodedata.combining(character) > 0)
    ordered = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize("NFC", ordered)
