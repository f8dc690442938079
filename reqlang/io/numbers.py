"""Numerals with a decimal point or a decimal comma, and with their digits in groups."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_GAPS = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    fraction, group = rf"\{mark}[0-9]" if mark == "." else ",[0-9]", f"[{_OTHER[mark]}]"
    plain = f"([0-9]+({fraction}{'*' if mark == '.' else '+'})?|{fraction}+)([eE][+-]?[0-9]+)?"
    groups = [f"({group}[0-9]{{3}})+", f"([{_GAPS}][0-9]{{3}})+"]
    wholes = [f"[1-9][0-9]{{0,2}}{each}" for each in groups]
    if mark == ".":
        wholes.append("[1-9][0-9]?(,[0-9]{2})+,[0-9]{3}")  # Lakhs and crores.
    return f"^[-+−]?({plain}|({'|'.join(wholes)})({fraction}+)?)$"


_NUMERALS = {mark: _pattern(mark) for mark in _OTHER}


def marks_shown(texts: pl.Series) -> dict[str, pl.Series]:
    """The cells that allow only a point, only a comma, or either with different values."""
    marked = texts.str.contains("[.,]")
    point, comma = (marked & texts.str.contains(_NUMERALS[mark]) for mark in ".,")
    either, dotted = point & comma, texts.str.contains(".", literal=True)
    return {
        ".": point & ~comma,
        ",": comma & ~point,
        "1.234": either & dotted,
        "1,234": either & ~dotted,
    }


def plain_numerals(texts: pl.Series, mark: str) -> pl.Series:
    """Each numeral as a program would write it, and null for any other text."""
    plain = texts.str.replace_all(f"[{_OTHER[mark]}{_GAPS}]", "").str.replace("−", "-")
    if mark == ",":
        plain = plain.str.replace(",", ".", literal=True)
    return plain.set(~texts.str.contains(_NUMERALS[mark]).fill_null(False), None)
