"""A data file of any format is read whole, and then in pieces. Its drafted declarations load.

The first byte chooses the types of the columns, the size of a piece, and whether to gzip the rest.
"""

import gzip
import json
from csv import DictReader
from pathlib import Path
from unittest.mock import patch

import reqlang
from reqlang.drafting import draft_rules
from reqlang.io import ReadOptions, dataset, open_data
from reqlang.language.types import BOOL, DATE, INT, REAL, TEXT, EnumType, SeqType, SetType
from tests.support.reading import read_columns

ROOT = Path(__file__).parents[2]
_REGION = EnumType(("north", "south", "Zürich"))
_KINDS = [TEXT, REAL, INT, DATE, BOOL, _REGION, SetType(_REGION), SeqType(REAL), SeqType(INT)]
_KINDS += [EnumType((12, 24, 36)), SetType(TEXT), SeqType(DATE)]
_SMALL_PIECES, _GZIPPED = 0x40, 0x80


def seeds():
    paths = [ROOT / "examples/loans.csv", *sorted(ROOT.glob("tests/data/cases/*-*"))]
    files = [path.read_bytes() for path in paths]
    clean = (ROOT / "tests/data/cases/same-clean.csv").read_text(encoding="utf-8")
    lists = {"regions": ["north"], "rates": [0.5, 1e-3], "terms": [12, 10**20]}
    rows = [row | {"term": int(row["term"])} | lists for row in DictReader(clean.splitlines()[:3])]
    texts = [clean.replace(",", "\t"), json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows))]
    texts += ['a;b\n"[1, 2.5]";"[""north""]"\n', "a\n1\n\n2\n", "sep=|\na|b\n1 234,5|1 Mar 24\n"]
    texts += ["Loans\n\nat,wait\n2024-03-01 09:30,PT1H\n", '{"a": {"b": [{"c": 1}]}}\n{"a": {}}']
    files += [*(text.encode() for text in texts), gzip.compress(clean.encode(), mtime=0)]
    return [bytes([way]) + file for file in files for way in (0, _SMALL_PIECES | _GZIPPED)]


def run(data, folder):
    way, content = sum(data[:1]), data[1:]
    (folder / "data").write_bytes(gzip.compress(content) if way & _GZIPPED else content)
    with patch.object(dataset, "BLOCK_SIZE", 128 if way & _SMALL_PIECES else dataset.BLOCK_SIZE):
        read(folder / "data", way % _SMALL_PIECES)
    draft = draft_rules([folder / "data"], [], ReadOptions())
    try:
        reqlang.loads(draft)
    except reqlang.ReqlangError as error:
        raise AssertionError(f"the draft does not load:\n{draft}") from error


def read(path, turn):
    whole = open_data(path)
    kinds = {name: _KINDS[(turn + at) % len(_KINDS)] for at, name in enumerate(whole.names[:12])}
    _, lines, _ = read_columns(path, kinds)
    assert lines == whole.lines.tolist()
    assert whole.cells.height == len(lines) or not whole.names
