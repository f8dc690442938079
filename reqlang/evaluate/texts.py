"""Functions of text, run once for each distinct string or pair of strings in use."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

import numpy as np

from reqlang.data.columns import Array, Mask, Texts
from reqlang.language.program import Relation


def _in_use(texts: Texts) -> Texts:
    if len(texts) == 1:
        return Texts(np.zeros(1, dtype=np.intp), [texts.strings[int(texts.codes[0])]])
    used = np.zeros(len(texts.strings), dtype=bool)
    used[texts.codes] = True
    if used.all() or not len(texts):
        return texts
    strings = [texts.strings[code] for code in np.flatnonzero(used).tolist()]
    return Texts((np.cumsum(used) - 1).take(texts.codes), strings)


def transform(function: Callable[[str], str], texts: Texts) -> Texts:
    texts = _in_use(texts)
    return Texts(texts.codes, list(map(function, texts.strings)))


def lengths(texts: Texts) -> Array:
    texts = _in_use(texts)
    return np.fromiter(map(len, texts.strings), dtype=np.int64).take(texts.codes)


def relate(test: Callable[[str, str], bool], a: Texts, b: Texts) -> Mask:
    a, b = _in_use(a), _in_use(b)
    if len(b) == 1:
        answers, rows = map(test, a.strings, repeat(b.strings[0])), a.codes
    elif len(a) == 1:
        answers, rows = map(test, repeat(a.strings[0]), b.strings), b.codes
    else:
        keys = a.codes.astype(np.int64) * len(b.strings) + b.codes.astype(np.int64)
        pairs, rows = np.unique(keys, return_inverse=True)
        firsts, seconds = np.divmod(pairs, len(b.strings))
        answers = map(
            test,
            map(a.strings.__getitem__, firsts.tolist()),
            map(b.strings.__getitem__, seconds.tolist()),
        )
    return np.fromiter(answers, dtype=bool).take(rows)


def shared_codes(a: Texts, b: Texts) -> tuple[Array, Array]:
    """Integers that are equal exactly where the strings are."""
    codes: dict[str, int] = {}

    def recode(texts: Texts) -> Array:
        renamed = [codes.setdefault(string, len(codes)) for string in texts.strings]
        return np.array(renamed, dtype=np.int64).take(texts.codes)

    return recode(_in_use(a)), recode(_in_use(b))


def compare(relation: Relation, a: Texts, b: Texts) -> Mask:
    if len(a) == len(b) and relation in (Relation.EQ, Relation.NE):
        holds: Mask = relation.test(*shared_codes(a, b))
        return holds
    return relate(relation.test, a, b)
