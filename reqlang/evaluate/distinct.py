"""Works on a column through its distinct values, which get integer codes.

A Python function is then called once for each distinct value, and texts are compared as codes.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import accumulate, chain, repeat
from typing import TYPE_CHECKING, cast

import numpy as np

from reqlang.data.codes import encode, series_codes
from reqlang.data.columns import Array, Column, Mask, Ragged, Texts, both
from reqlang.evaluate import numbers, ratios
from reqlang.evaluate.numbers import Numbers
from reqlang.evaluate.ratios import Ratio
from reqlang.language.program import Relation
from reqlang.language.types import BOOL, TEXT, Type, Value

if TYPE_CHECKING:
    import polars as pl


def _in_use(texts: Texts) -> Texts:
    if len(texts) == 1:
        return Texts(np.zeros(1, dtype=np.intp), [texts.strings[int(texts.codes[0])]])
    if (series := texts.series()) is not None:
        return Texts(*encode(series.to_list()))
    used = np.zeros(len(texts.strings), dtype=bool)
    used[texts.codes] = True
    if used.all() or not len(texts):
        return texts
    strings = [texts.strings[code] for code in np.flatnonzero(used).tolist()]
    return Texts((np.cumsum(used) - 1).take(texts.codes), strings)


def apply(function: Callable[..., Value], arguments: Sequence[Column], kind: Type) -> Column:
    """The function of each row's arguments. It is unknown where one of them is."""
    known = reduce(both, (argument.known for argument in arguments))
    codes, values = zip(*map(coded, arguments), strict=True)
    varying = [own for own in codes if len(own) > 1] or [codes[0]]
    rows, firsts = varying[0], None
    for more in varying[1:]:
        keys = rows.astype(np.int64) * (int(more.max()) + 1) + more
        _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
    columns: list[Iterable[Value]] = []
    for own, distinct in zip(codes, values, strict=True):
        if len(own) == 1 and len(rows) > 1:
            columns.append(repeat(distinct[0]))
        else:
            columns.append(distinct if firsts is None else [distinct[c] for c in own[firsts]])
    results = Column.of(kind, list(map(function, *columns))).take(rows)
    return Column(kind, results.values, both(results.known, known))


def coded(column: Column) -> tuple[Array, Sequence[Value]]:
    """Each row's place among the values that the column holds. An unknown row holds some value."""
    values = column.values
    if isinstance(values, Texts):
        values = _in_use(values)
        return values.codes, values.strings
    if isinstance(values, Ragged) or values.ndim > 1:
        return np.arange(len(values)), list(Column(column.type, values))
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, list(Column(column.type, distinct))


def lengths(texts: Texts) -> Array:
    if (series := texts.series()) is not None:
        return series.str.len_chars().to_numpy().astype(np.int64)
    texts = _in_use(texts)
    return np.fromiter(map(len, texts.strings), dtype=np.int64).take(texts.codes)


def in_polars(*columns: Texts) -> list[pl.Series] | None:
    """All the columns in Polars, if one is there already."""
    held = [column.series() for column in columns]
    if all(series is None for series in held):
        return None
    try:
        return [_moved(c) if s is None else s for c, s in zip(columns, held, strict=True)]
    except UnicodeEncodeError:  # Polars cannot hold half a character.
        return None


def concatenate(parts: Sequence[Texts]) -> Texts:
    if (held := in_polars(*parts)) is not None:
        import polars as pl

        return Texts.of_series(pl.concat(held))
    offsets = accumulate((len(part.strings) for part in parts), initial=0)
    codes = [part.codes.astype(np.intp) + at for part, at in zip(parts, offsets, strict=False)]
    return Texts(np.concatenate(codes), list(chain.from_iterable(p.strings for p in parts)))


def _moved(texts: Texts) -> pl.Series:
    import polars as pl

    texts = _in_use(texts)
    return pl.Series(list(texts.strings), dtype=pl.String).gather(texts.codes)


def shared_codes(a: Texts, b: Texts) -> tuple[Array, Array]:
    """Integers that are equal exactly where the strings are."""
    if (pair := in_polars(a, b)) is not None:
        shared = series_codes(pair[0].clone().append(pair[1]))
        return shared[: len(a)], shared[len(a) :]
    codes: dict[str, int] = {}

    def recode(texts: Texts) -> Array:
        renamed = [codes.setdefault(string, len(codes)) for string in texts.strings]
        return np.array(renamed, dtype=np.int64).take(texts.codes)

    return recode(_in_use(a)), recode(_in_use(b))


def compare_texts(relation: Relation, a: Texts, b: Texts) -> Mask:
    if (pair := in_polars(a, b)) is not None:  # UTF-8 is in the order of its code points.
        return np.asarray(relation.test(*pair).to_numpy())
    if len(a) == len(b) and relation in (Relation.EQ, Relation.NE):
        holds: Mask = relation.test(*shared_codes(a, b))
        return holds
    return np.asarray(apply(relation.test, [Column(TEXT, a), Column(TEXT, b)], BOOL).values)


def value_codes(values: Numbers | Texts) -> Array:
    """Integers from 0 up, which are equal exactly where the exact values of one column are."""
    if isinstance(values, Texts):
        return shared_codes(values, values[:1])[0]
    plain = values if isinstance(values, np.ndarray) else ratios.to_array(cast(Ratio, values))
    return np.unique(plain, return_inverse=True)[1]


def dense_codes(pair: Sequence[Numbers | Texts]) -> list[Array]:
    """Integers from 0 up, which are equal exactly where the values of two columns are."""
    first, second = pair
    if isinstance(first, Texts):
        assert isinstance(second, Texts)
        return list(shared_codes(first, second))
    assert not isinstance(second, Texts)
    joined = numbers.merge(np.concatenate, [first, second], exact=True)
    return np.split(value_codes(joined), [len(first)])
