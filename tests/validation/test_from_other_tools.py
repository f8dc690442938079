"""Each check in the page's table passes good data, and catches the fault that it is there for."""

import re
from pathlib import Path

import pytest

import reqlang

PAGE = Path(__file__).parents[2] / "docs" / "from-other-tools.md"
CHECKS = dict(re.findall(r"(?m)^\| ([^|]+) \|.* \| `([^`]+)` \|$", PAGE.read_text("utf-8")))
COLUMNS = """
table customers {id: int}
input order_id: optional text
input customer: optional int
input status: optional {placed, shipped, returned, lost}
input amount: optional real
input placed_at, shipped_at: optional timestamp
input now: timestamp
"""
DAYS = [f"2025-03-0{day}T09:00:00Z" for day in (1, 2, 3, 4)]
GOOD = {
    "order_id": ["A-1", "A-2", "A-3", "A-4"],
    "customer": [1, 2, 1, 2],
    "status": ["placed", "shipped", "returned", "placed"],
    "amount": [10, 20.5, 300, 40],
    "placed_at": DAYS,
    "shipped_at": [None, DAYS[2], DAYS[3], None],
}
FAULTS = {
    "Type": {"customer": [1, 2.5, 1, 2]},
    "Not null": {"order_id": ["A-1", None, "A-3", "A-4"]},
    "Allowed values": {"status": ["placed", "lost", "placed", "placed"]},
    "Range": {"amount": [10, 20, 1000.01, 40]},
    "Pattern": {"order_id": ["A-1", "A-2x", "A-3", "A-4"]},
    "Length": {"order_id": ["A-1", "A-", "A-3", "A-4"]},
    "Two columns": {"shipped_at": [None, DAYS[0], None, None]},
    "Only some rows": {"shipped_at": [DAYS[3], None, DAYS[3], DAYS[3]]},
    "Foreign key": {"customer": [1, 2, 3, 2]},
    "Mostly true": {"amount": [10, 101, 300, 40]},
    "Warning": {"amount": [10, 20, 501, 40]},
    "Unique": {"order_id": ["A-1", "A-2", "A-3", "A-1"]},
    "Unique together": {"placed_at": [*DAYS[:2], DAYS[0], DAYS[3]]},
    "Increasing": {"placed_at": DAYS[::-1]},
    "Number of rows": {name: cells[:3] for name, cells in GOOD.items()},
    "Mean": {"amount": [10, 10, 10, 9.99]},
    "Quantile": {"amount": [10, 20, 40, 500]},
    "Different values": {"customer": [1, 1, 1, 1]},
    "By group": {"amount": [200.01, 20, 300, 40]},
    "Fresh": {"placed_at": [DAYS[2]] * 4},
}


def test_every_check_on_the_page_is_tried():
    assert CHECKS.keys() == FAULTS.keys()


@pytest.mark.parametrize("name", FAULTS)
def test_a_check_catches_its_fault(name):
    check, columns = CHECKS[name], COLUMNS
    if check.startswith("input"):
        columns = re.sub(rf"{check.partition(':')[0]}:.*", "", columns)
    rules = reqlang.loads(columns + check, tables={"customers": {"id": [1, 2]}})
    now = {"now": "2025-03-05T00:00:00Z"}

    good = rules.validate(GOOD, constants=now)
    bad = rules.validate(GOOD | FAULTS[name], constants=now)

    assert good.ok
    if name == "Warning":
        assert (bad.ok, good.warnings["large"].failed) == (True, 0)
        assert bad.warnings["large"].failed == 1
    else:
        assert not bad.ok
