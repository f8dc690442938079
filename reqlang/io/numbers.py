"""Numerals as people write them: either decimal mark, digits in groups, and a currency or %."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

_GAPS = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|zł|Kč"
_CURRENCY = rf"[A-Z]{{0,2}}\p{{Sc}}|{_CODES}"
_DIGITS = rf"[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?"
_AMOUNT = (
    rf"^(?<sign>[-+−(]?)\s*(?<before>{_CURRENCY})?\s*(?<inner>[-+−(]?)\s*(?<digits>{_DIGITS})"
    rf"\s*(?<early>\)?)\s*(?<after>%|{_CURRENCY})?(?<late>\)?)$"
)


def split_units(texts: pl.Series) -> tuple[pl.Series, pl.Series | None]:
    """Each cell without its currency or percent sign, and that sign. (5) becomes -5.

    The signs are `None` where no cell is written so.
    """
    import polars as pl

    if not texts.str.contains(f"[%(]|{_CURRENCY}").any():
        return texts, None
    sign, closing = pl.col("sign") + pl.col("inner"), pl.col("early") + pl.col("late")
    usable = (
        (sign.str.len_chars() < 2)
        & (closing == pl.when(sign == "(").then(pl.lit(")")).otherwise(pl.lit("")))
        & (pl.col("before").is_null() | pl.col("after").is_null())
    )
    parts = texts.str.extract_groups(_AMOUNT).struct.unnest()
    found = parts.select(
        numeral=pl.when(usable).then(sign.replace("(", "-") + pl.col("digits")),
        unit=pl.when(usable).then(pl.coalesce("before", "after")),
    )
    return found["numeral"].fill_null(texts), found["unit"]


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
    """Which cells allow only a decimal point, only a comma, or both with different values."""
    marked = texts.str.contains("[.,]")
    point, comma = (marked & texts.str.contains(_NUMERALS[mark]) for mark in ".,")
    either, dotted = point & comma, texts.str.contains(".", literal=True)
    return {
        ".": point & ~comma,
        ",": comma & ~point,
        "1.234": either & dotted,
        "1,234": either & ~dotted,
    }


def favours_comma(texts: pl.Series) -> bool:
    """Whether more cells show a decimal comma than a point."""
    if not texts.str.contains(",", literal=True).any():
        return False
    shown = marks_shown(split_units(texts.str.strip_chars())[0])
    return len(shown[","].arg_true()) > len(shown["."].arg_true())


def plain_numerals(texts: pl.Series, mark: str) -> pl.Series:
    """Each numeral as a program would write it, and null for any other text."""
    plain = texts.str.replace_all(f"[{_OTHER[mark]}{_GAPS}]", "").str.replace("−", "-")
    if mark == ",":
        plain = plain.str.replace(",", ".", literal=True)
    return plain.set(~texts.str.contains(_NUMERALS[mark]).fill_null(False), None)
