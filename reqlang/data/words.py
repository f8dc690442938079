"""Polars text becomes enum codes: most of the time that it takes to read a frame.

A cast to `Enum` hashes every cell. Where an enum's members nearly all differ in length, it is
faster to ask only whether a cell is a member, and to tell which one by its length.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.cells import not_null
from reqlang.data.columns import Array, Mask
from reqlang.language.types import Labels

if TYPE_CHECKING:
    import polars as pl

_FEW_MEMBERS = 16
_FEW_TWINS = 2  # Each member with the length of an earlier one costs a comparison.


def has_words(kind: object) -> bool:
    return isinstance(kind, Labels) and bool(kind.members) and isinstance(kind.members[0], str)


def encode_words(columns: Sequence[tuple[pl.Series, Any]]) -> list[tuple[Array, Mask | None]]:
    """Each column's codes, and the rows that are exactly a member (`None` for all of them).

    One query does every column, so that Polars spreads them over the cores.
    """
    import polars as pl

    frame = pl.DataFrame([series.alias(str(at)) for at, (series, _) in enumerate(columns)])
    members = [kind.members for _, kind in columns]
    questions = [_questions(pl.col(str(at)), words) for at, words in enumerate(members)]
    flat = (question for group in questions for question in group)
    answers = iter(frame.select(question.alias(str(at)) for at, question in enumerate(flat)))
    return [
        _decode([next(answers) for _ in group], words)
        for group, words in zip(questions, members, strict=True)
    ]


def _length(word: str) -> int:
    return len(word.encode()) % 256


def _twins(members: Sequence[str]) -> list[int] | None:
    """The codes that length cannot tell from an earlier one, or `None` if a cast is faster."""
    if len(members) > _FEW_MEMBERS:
        return None
    lengths = list(map(_length, members))
    twins = [code for code, length in enumerate(lengths) if length in lengths[:code]]
    return twins if len(twins) <= _FEW_TWINS else None


def _questions(column: pl.Expr, members: Sequence[str]) -> list[pl.Expr]:
    import polars as pl

    twins = _twins(members)
    if twins is None:
        return [column.cast(pl.Enum(members), strict=False).to_physical()]
    pair = len(members) == 2
    found = (column == members[0]) | (column == members[1]) if pair else column.is_in(members)
    length = column.str.len_bytes().cast(pl.UInt8, wrap_numerical=True)
    return [found, length, *(column == members[code] for code in twins)]


def _decode(answers: list[pl.Series], members: Sequence[str]) -> tuple[Array, Mask | None]:
    twins = _twins(members)
    if twins is None:
        return _filled(answers[0]), not_null(answers[0])
    found, length, *matches = answers
    lengths = _filled(length)
    codes = np.zeros(len(lengths), dtype=np.uint8)
    for code, member in enumerate(members):
        if code:  # A twin has a larger code than the first member of its length.
            hit = (
                _filled(matches[twins.index(code)]) if code in twins else lengths == _length(member)
            )
            np.maximum(codes, hit.view(np.uint8) * np.uint8(code), out=codes)
    return codes, None if found.all() and not found.null_count() else _filled(found)


def _filled(series: pl.Series) -> Array:
    return (series.fill_null(strategy="zero") if series.null_count() else series).to_numpy()
