import random

import pyarrow as pa
import pytest

import reqlang
from reqlang.data.arrow_words import match_members

MEMBERS = ["no", "yes", "not", "", "nöt", "maybe"]
ROWS = 20_011


def column(cells, kind):
    whole = pa.array(["skipped", *cells], kind)
    return pa.chunked_array([whole[1:7], whole[7:7], whole[7:]])


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string()])
def test_members_get_their_codes(kind):
    cells = random.Random(0).choices(MEMBERS, k=ROWS)
    (codes,) = match_members([(column(cells, kind), MEMBERS)])
    assert codes.tolist() == [MEMBERS.index(cell) for cell in cells]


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
    assert rules.check_batch(data).tolist() == [cell in MEMBERS for cell in cells]
