"""Lines are read as a column of numbers, dates, timestamps or durations, and each line alone.

The first byte chooses the type, the decimal mark and the order of a date.
"""

import csv
import re
from fractions import Fraction

import polars as pl

import reqlang
from reqlang.data.values import public
from tests.support.reading import BAD, read_columns

_SPELLINGS = {
    "int": "12|-3.0|1,200|1e3|1 234|(120)|9223372036854775808",
    "real": "1234.5|1,234.5|1.234,5|1'234.5|1,23,456|-1e-7|12%|0.12345678901234567890",
    "decimal(2)": "$1,200.50|$3|($0.07)|$1.005",
    "date": "2024-03-01|2024/3/1|20240301|1/3/2024|01.03.24|1 Mar 2024|March 1, 2024 00:00",
    "timestamp": "2024-11-03T01:30:00|2024-03-10 02:30|2024-02-29T23:59:59.1234567+02:00|"
    "1/3/2024 3:04 PM|20240301T150405Z|01.03.2024 15:04:05 UTC|0001-01-01T00:00:00-0130",
    "duration": "PT1H30M|-P2DT0.5S|P1W|36:00:00|2 days, 1:30:00.25|-1 days +23:00:00",
}
_RULES = [reqlang.loads(f'zone "America/New_York"  output v: {kind}') for kind in _SPELLINGS]
_CHOICES = [{"decimal": ".", "dates": "dmy"}, {"decimal": ",", "dates": "mdy"}]
_NUMERAL = re.compile(r"-?\d{1,30}(\.\d{1,30})?(e-?\d\d?)?", re.ASCII)


def seeds():
    texts = [text.replace("|", "\n").encode() for text in _SPELLINGS.values()]
    return [bytes([way]) + text for way, text in enumerate(texts * len(_CHOICES))]


def run(data, folder):
    choice, at = divmod(sum(data[:1]) % (len(_RULES) * len(_CHOICES)), len(_RULES))
    rules, texts = _RULES[at], data[1:].decode(errors="replace").split("\n")[:8]
    kind = rules.program.outputs[0].type

    def read(cells):
        with open(folder / "cells.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("v", 0), *((c, 0) for c in cells)])
        return read_columns(folder / "cells.csv", {"v": kind}, **_CHOICES[choice])[0]["v"]

    verdicts = [bool(rules.check({}, text)) for text in texts]
    assert list(rules.check_batch(None, pl.Series(texts * 40))) == verdicts * 40
    for text, value, valid in zip(texts, read(texts), verdicts, strict=True):
        # A column takes one currency, so a cell may be bad only among the others.
        if value != BAD or at > 2:
            assert read([text]) == [value], text
        if valid and at > 2:
            assert value == public(kind, kind.read(text)), text
        elif at == 1 and not choice and _NUMERAL.fullmatch(text):
            assert float(value) == float(Fraction(text)), text
