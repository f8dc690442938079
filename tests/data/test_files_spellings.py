from datetime import date

import pytest

from reqlang.errors import DataError
from reqlang.io import ReadOptions, dataset, open_data
from reqlang.language.types import BOOL, DATE, INT, REAL, TEXT, EnumType, Field
from tests.support.reading import BAD, read_columns

MARCH = date(2024, 3, 1)


@pytest.fixture(params=[16, 1 << 20])
def column(request, tmp_path, monkeypatch):
    """Reads cells, in one piece or in a piece for each row or two."""
    monkeypatch.setattr(dataset, "BLOCK_SIZE", request.param)

    def read(kind, cells, mark=";", **options):
        text = f"v{mark}k\n" + "".join(f'"{cell}"{mark}padding\n' for cell in cells)
        (tmp_path / "d.csv").write_text(text, "utf-8")
        return read_columns(tmp_path / "d.csv", {"v": kind}, **options)[0]["v"]

    return read


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (REAL, {"7": 7, "1.234": 1234, "1,234": 1.234, "-2,5": -2.5, "1,5E3": 1500}),
        (REAL, {"7": 7, "1.234": 1.234, "1,234": 1234, "2.5": 2.5, "12,34,567.5": 1234567.5}),
        (REAL, {"1 234,5": 1234.5, "1\u202f234": 1234, "−0,125": -0.125, "1,2,3": BAD, "5%": 0.05}),
        (REAL, {"1'234.5": 1234.5, " 2 ": 2, "12 34": BAD, "2.5": 2.5, "2,5": BAD}),
        (INT, {"1,234": 1234, "1,234,567": 1234567, "3.0": 3, "3.5": BAD}),
        (INT, {"1.000": 1000, "3,0": 3, "9" * 25 + ",0": 10**25 - 1}),
        (INT, dict.fromkeys(["NA", "N/A", "null", "NaN", "?", "#N/A", " "]) | {"-": BAD}),
        (TEXT, {"NA": "NA", "007": "007", " a ": "a", " ": None}),
        (BOOL, {"TRUE": True, " yes": True, "No": False, "1.0": True, "NA": None, "si?": BAD}),
        (EnumType(("NA", "a_b")), {"NA": "NA", "null": None, "A b": "a_b", "a.B": "a_b"}),
        (EnumType(("ab", "AB")), {"ab": "ab", " AB": "AB", "Ab": BAD}),
        (DATE, dict.fromkeys(["2024/3/1", "20240301", "1 Mar 2024", "01-MAR-24"], MARCH)),
        (DATE, dict.fromkeys(["Friday, March 1st, 2024", "01MAR2024", "2024-03-01T00:00"], MARCH)),
        (DATE, {"1/3/2024": MARCH, "13.3.2024": date(2024, 3, 13), "31/2/2024": BAD}),
        (DATE, {"3/1/24 12:00:00 AM": MARCH, "3/13/99": date(1999, 3, 13)}),
        (DATE, {"2024-03-01T00:00:00Z": BAD, "1 Mar 2024 09:00": BAD, "45352": BAD}),
        (DATE, {"03/03/2024": date(2024, 3, 3)}),
    ],
)
def test_a_choice_holds_for_the_whole_column(column, kind, expected):
    assert column(kind, list(expected)) == list(expected.values())


@pytest.mark.parametrize(
    ("kind", "cells", "option", "values"),
    [
        (REAL, ["7", "1,234"], {"decimal": ","}, [7, 1.234]),
        (REAL, ["7", "1.234"], {"decimal": ","}, [7, 1234]),
        (INT, ["1,000"], {"decimal": "."}, [1000]),
        (REAL, ["2.5", "2,5"], {"decimal": ","}, [BAD, 2.5]),
        (DATE, ["2024-03-01", "01.03.2024"], {"dates": "dmy"}, [MARCH, MARCH]),
        (DATE, ["1/3/2024", "3/13/2024", "31/2/2024", "13/3/2024"], {"dates": "ymd"}, [BAD] * 4),
        (DATE, ["24/03/01", "24/03/02"], {"dates": "ymd"}, [MARCH, date(2024, 3, 2)]),
        (DATE, ["1 Mar 55"], {"years_from": 1930}, [date(1955, 3, 1)]),
    ],
)
def test_ambiguity_is_refused_until_it_is_settled(column, kind, cells, option, values):
    with pytest.raises(DataError, match=f"column `v`: .*in Python, {next(iter(option))}="):
        column(kind, cells)
    assert column(kind, cells, **option) == values


def test_three_decimals_are_plain_unless_the_file_has_other_habits(column, tmp_path):
    assert column(REAL, ["1.234", "5.678"], ",") == [1.234, 5.678]
    (tmp_path / "t.tsv").write_text("a\tb\n1.234\t2,5\n")
    with pytest.raises(DataError, match="ambiguous"):
        read_columns(tmp_path / "t.tsv", {"a": REAL})


def test_a_late_majority_never_changes_what_was_read(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 16)
    (tmp_path / "d.csv").write_text("v;k\n2.5;k\n" + "1;k\n" * 9 + "2,5;k\n" * 9)
    with pytest.raises(DataError, match="line 2 has a decimal point"):
        read_columns(tmp_path / "d.csv", {"v": REAL})


def test_a_header_serves_one_name(tmp_path):
    (tmp_path / "d.csv").write_text("a_b,A B,Cd\n1,2,3\n")
    assert read_columns(tmp_path / "d.csv", {"a_b": INT})[0] == {"a_b": [1]}
    assert read_columns(tmp_path / "d.csv", {"Cd": INT, "cd": INT})[0] == {"Cd": [3], "cd": [None]}
    assert read_columns(tmp_path / "d.csv", {"x": INT}, columns={"x": "A B"})[0] == {"x": [2]}
    with pytest.raises(DataError, match="may be `cd` or `CD`"):
        open_data(tmp_path / "d.csv").read([Field("cd", INT), Field("CD", INT)])


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"separator": "ab"},
        {"encoding": "hex"},
        {"header_line": 0},
        {"columns": 1},
    ],
)
def test_bad_options(option):
    with pytest.raises(DataError, match=next(iter(option))):
        ReadOptions(**option)
