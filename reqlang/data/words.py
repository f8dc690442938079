"""Polars text becomes enum codes: most of the time that it takes to read a frame."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from reqlang.data.cells import not_null
from reqlang.data.columns import Array, Mask
from reqlang.language.types import Labels

if TYPE_CHECKING:
    import polars as pl

_FEW = 4  # Up to this many members, comparing with each beats hashing the cell.


def has_words(kind: object) -> bool:
    return isinstance(kind, Labels) and bool(kind.members) and isinstance(kind.members[0], str)


def encode_words(columns: Sequence[tuple[pl.Series, Any]]) -> list[tuple[Array, Mask | None]]:
    """Each column's codes, and the rows that are exactly a member (`None` for all of them).

    One query does every column, so that Polars spreads them over the cores.
    """
    import polars as pl

    frame = pl.DataFrame([series.alias(str(at)) for at, (series, _) in enumerate(columns)])
    encoded = frame.select(
        _encoder(pl.col(str(at)), kind.members).alias(str(at))
        for at, (_, kind) in enumerate(columns)
    )
    return [
        _split(series, kind.size)
        for series, (_, kind) in zip(encoded.get_columns(), columns, strict=True)
    ]


def _encoder(column: pl.Expr, members: Sequence[str]) -> pl.Expr:
    import polars as pl

    if len(members) > _FEW:
        return column.cast(pl.Enum(members), strict=False).to_physical()
    # The code plus one, which leaves 0 for a stranger.
    total = (column == members[0]).cast(pl.UInt8)
    for code, member in enumerate(members[1:], 2):
        total += (column == member).cast(pl.UInt8) * pl.lit(code, pl.UInt8)
    return total


def _split(encoded: pl.Series, size: int) -> tuple[Array, Mask | None]:
    codes = (encoded.fill_null(0) if encoded.null_count() else encoded).to_numpy()
    if size > _FEW:
        return codes, not_null(encoded)
    if codes.min(initial=1):
        return codes - 1, None
    found = codes > 0
    return codes - found, found
