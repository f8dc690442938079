"""Python values for declared names, chosen to sit where implementations go wrong."""

import datetime
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np

from tests.support.generator.kinds import Unfit, exact

# A column keeps to one pool, because each Python type and magnitude has its own fast path.
SMALL = [-3, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7]
WHOLE_POOLS = [
    SMALL,
    SMALL,
    [0, 1, 2, 3],
    [-2.0, 0.0, 1.0, 3.0, 1e15, 1e22],
    [0, 1, -1, 2**31 - 1, 2**31, -(2**31), 3037000499, 3037000500],
    [0, 1, 2, 2**53 - 1, 2**53, 2**53 + 1, -(2**53) - 1],
    [0, 1, -1, 2**62, 2**63 - 1, -(2**63)],
    [0, 1, -2, 2**63, 2**64 + 1, 10**30, 10**30 + 1, -(10**30)],
]
TENTHS = [-0.3, -0.1, -0.0, 0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.1, 2.5]
REAL_POOLS = [
    TENTHS,
    TENTHS,
    SMALL,
    [0.0, 0.01, 0.07, 0.29, 1.15, 19.99, 20.0, -4.35, 1234567.89, 99999999999.99],
    [np.float32(number) for number in (*TENTHS, 1 / 3, 1e-7, 123456.79, 3e10)],
    [0.3, 0.1 + 0.2, math.nextafter(0.3, 0), 0.1, 0.2, 1.0, 1 + 2**-52, 1 + 1e-9, 1 / 3, 0.0],
    [0.0, 1.0, -1.5, 1e-9, 1e-20, 1e16, 1e16 + 2, 1e23, -1e23, 2.0**63],
    [0, 0.1, Fraction(1, 3), Fraction(-2, 3), Decimal("0.30"), Decimal("0.1" + "0" * 20 + "1")],
    [0, 0.5, -1, 2**53 + 1, 10**30 + 1, 1e30],
]
EXTREMES = [0.0, 1.0, -1.0, 5e-324, 1e-200, 1e200, -1e200, 1.7976931348623157e308]
TEXTS = [
    *["", "a", "A", "ab", "a b", "b-a", "a_b", "a1", "cat", "Cat sat", "concat cat"],
    *["\u00e9", "e\u0301", "e", "\u0130", "Stra\u00dfe", "\u0915\u093f", "\u0915", "\uffee"],
    *["\U0001f600", "a\x00", "\\u0041", 'say "a"', "a\nb", "a.*"],
]
DATES = [
    datetime.date.fromisoformat(day)
    for day in (
        *("2024-02-28", "2024-02-29", "2024-03-01", "2024-03-02", "2023-12-31", "2024-01-01"),
        *("1969-12-31", "1600-01-01", "9000-01-01"),
    )
]
MISFITS = {
    "bool": [2, "true"],
    "int": [1.5, "1", math.inf],
    "real": ["0.1", math.inf, -math.inf],
    "text": [3],
    "date": ["2020-13-45", 20240101],
    "enum": ["nonesuch", 77],
    "row": ["nonesuch", 77],
    "set": [[None], 5],
    "seq": [[None], 5],
}


def _admits(kind, given):
    try:
        exact(kind, given)
    except Unfit:
        return False
    return True


def _numbers(rng, kind, extremes):
    if kind.tag == "int":
        ends = [int(end) for end in (kind.low, kind.high) if end is not None]
        pool = list(range(ends[0], ends[1] + 1)) if len(ends) == 2 else rng.choice(WHOLE_POOLS)
    else:
        ends = [float(end) for end in (kind.low, kind.high) if end is not None]
        pool = rng.choice(REAL_POOLS + [EXTREMES] * extremes)
    return [given for given in pool if _admits(kind, given)] + ends


def sampler(rng, kind, *, extremes=False):
    """A function that draws valid values of a kind, all from one pool."""
    match kind.tag:
        case "bool":
            pool = rng.choice([[False, True], [False, True], [0, 1]])
        case "int" | "real":
            pool = _numbers(rng, kind, extremes)
        case "text":
            pool = rng.sample(TEXTS, 7)
        case "date":
            pool = rng.choice([DATES, DATES[:6], [str(day) for day in DATES]])
        case "enum" | "row":
            pool = kind.members
        case _:
            item = sampler(rng, kind.item, extremes=extremes)
            lengths = [0, 1, 2, 2, 3, 4] if kind.length is None else [kind.length]
            collect = rng.choice([list, set]) if kind.tag == "set" else list
            return lambda: collect(item() for _ in range(rng.choice(lengths)))
    return lambda: rng.choice(pool)


def misfit(rng, kind):
    """A value that a required name of this kind does not take."""
    step = 1 if kind.tag == "int" else Fraction(1, 10**9)
    convert = int if kind.tag == "int" else float
    sides = [(kind.low, -step), (kind.high, step)]
    beyond = [convert(end + offset) for end, offset in sides if end is not None]
    return rng.choice([None, math.nan, *MISFITS[kind.tag], *beyond, *beyond])


def records(rng, declarations, count, *, spoilt=0.0, extremes=False):
    """Records with missing optional values. A share of them, `spoilt`, has one misfit."""
    rows = [{} for _ in range(count)]
    for declared in declarations:
        draw = sampler(rng, declared.kind, extremes=extremes)
        gap = rng.choice([None, math.nan]) if declared.kind.tag == "real" else None
        for row in rows:
            row[declared.name] = gap if declared.optional and rng.random() < 0.25 else draw()
    for row in rows:
        if declarations and rng.random() < spoilt:
            declared = rng.choice(declarations)
            row[declared.name] = misfit(rng, declared.kind)
    return rows
