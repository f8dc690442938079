import random

import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang.data.cells import Strings
from reqlang.data.codes import encode_strings

MEMBERS = ["no", "yes", "not", "", "nöt", "maybe"]
ROWS = 50_011


def column(cells, kind):
    if kind is pl.String:
        return pl.Series(cells, dtype=kind)
    whole = pa.array(["skipped", *cells], kind)
    return pa.chunked_array([whole[1:7], whole[7:7], whole[7:]])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pl.String])
def test_members_get_their_codes(kind):
    cells = random.Random(0).choices(MEMBERS, k=ROWS)
    coded = encode_strings(Strings(column(cells, kind)), MEMBERS)
    assert coded.distinct is MEMBERS
    assert coded.codes.tolist() == [MEMBERS.index(cell) for cell in cells]


@pytest.mark.parametrize("kind", [pa.string(), pl.String])
@pytest.mark.parametrize("members", [[], ["no"], MEMBERS, [*map(str, range(20))], ["\ud800"]])
@pytest.mark.parametrize("rows", [100, 2000])
def test_other_strings_get_codes_after_the_members(kind, members, rows):
    cells = random.Random(0).choices([*MEMBERS, None, *map(str, range(300))], k=rows)
    coded = encode_strings(Strings(column(cells, kind)), members)
    assert [coded[row] for row in range(len(cells))] == cells


@pytest.mark.parametrize("at", [0, 5, 10_000, ROWS - 2])
@pytest.mark.parametrize(
    "odd", [["maybX"], ["yet"], ["x"], ["x" * 256], ["noy", "es"], ["no" + "x" * 256], [None]]
)
def test_a_cell_that_is_nearly_a_member_is_found(at, odd):
    cells = random.Random(1).choices(MEMBERS, k=ROWS)
    cells[at : at + len(odd)] = odd
    listed = ", ".join(f'"{member}"' for member in MEMBERS)
    rules = reqlang.loads(f"input a, b: {{{listed}}}")
    data = pa.table({"a": column(cells, pa.large_string()), "b": ["no"] * ROWS})
    for frame in (data, pl.from_arrow(data)):
        assert rules.check_batch(frame).tolist() == [cell in MEMBERS for cell in cells]
