import csv
import io
import os
import random
import re
from datetime import date
from fractions import Fraction

import polars as pl
import pytest

from reqlang.data.values import BadValue, public, reader
from reqlang.errors import DataError
from reqlang.io import open_data
from reqlang.io.cell_text import parse_cell
from reqlang.io.writing import open_writer, write_text
from reqlang.language.types import BOOL, DATE, INT, REAL, TEXT, EnumType, Field, SeqType, SetType

PET = EnumType(("cat", "dog"))
BAD = "bad"


def write_frame(frame, path, *, inputs):
    with open_writer(path, inputs=inputs) as writer:
        writer.write(frame)


def opened(folder, data, name="d[1].csv"):
    (folder / name).write_bytes(data)
    return open_data(folder / name)


def read_texts(folder, kind, texts):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows([["v", "k"], *([t, "k"] for t in texts)])
    batch = opened(folder, out.getvalue().encode()).read([Field("v", kind, optional=True)])
    bad = batch.bad.get("v", [False] * len(texts))
    return [BAD if b else value for b, value in zip(bad, batch.columns["v"], strict=True)]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (TEXT, {"007": "007", "": None, "NA": "NA", "u\u0308": "ü"}),
        (INT, {"3.0": 3, "007": 7, "1e3": 1000, "3.5": BAD, "": None, "NaN": None, "inf": BAD}),
        (INT, {"9" * 30: 10**30 - 1, "9007199254740993.0": 2**53 + 1, "1e999999999": BAD}),
        (INT, {"3.0000000000000000001": BAD, "1_0": BAD, "٣": BAD, "true": BAD}),
        (REAL, {"0.10000000000000000001": 0.1, "1e999": BAD, "nan": None, "1,5": BAD, ".5": 0.5}),
        (BOOL, {"TRUE": True, "false": False, "1": True, "0": False, "2": BAD, "": None}),
        (DATE, {"2020-03-01": date(2020, 3, 1), "2020-13-45": BAD, "": None, "2020-3": BAD}),
        (DATE, {"2020-03-01 00:00:00": date(2020, 3, 1), "2020-03-01 00:00:01": BAD}),
        (EnumType((1, 5)), {"5": 5, "1.0": 1, "2": BAD}),
        (EnumType(("1", "5")), {"5": "5", "1.0": BAD}),
        (SetType(PET), {'["dog"]': {"dog"}, "[]": set(), "dog": BAD, '"dog"': BAD, "": None}),
        (SeqType(INT, 2), {"[1, 2.0]": [1, 2], "[1]": BAD, '["1", 2]': BAD, "[" * 9999: BAD}),
        (SeqType(REAL), {"[0.1, 2]": [0.1, 2], "[NaN]": BAD, "[true]": BAD}),
    ],
)
def test_cells_are_converted_by_their_type(tmp_path, kind, expected):
    values = read_texts(tmp_path, kind, list(expected))
    assert [v if v is BAD else public(kind, v) for v in values] == list(expected.values())


@pytest.mark.parametrize("kind", [INT, REAL])
def test_polars_and_python_read_the_same_numerals(tmp_path, kind):
    chance = random.Random(0)
    pieces = [*"00159..+-eE_", "inf", "nan", "12345678901"]
    texts = ["".join(chance.choices(pieces, k=chance.randint(1, 4))) for _ in range(4000)]

    def alone(text):
        try:
            return reader(kind)(parse_cell(text, kind))
        except BadValue:
            return BAD

    texts = [text for text in texts if not re.fullmatch(r"[-+]?[1-9]\d*(\.\d{3}){2,}", text)]
    assert read_texts(tmp_path, kind, texts) == list(map(alone, texts))
    for text in texts[:300]:  # A column that Polars can read whole takes a faster way.
        assert read_texts(tmp_path, kind, [text]) == [alone(text)]


def test_cells_and_lines_agree_with_what_was_written(tmp_path):
    chance = random.Random(0)
    for _ in range(200):
        width, ending = chance.randint(2, 4), chance.choice(["\n", "\r\n"])
        pieces = ["a", "é", ",", '"', "\n", "\r\n", " ", "#", "x^"]
        rows = [[f"x^{n}" for n in range(width)]]
        for _ in range(chance.randint(0, 5)):
            rows.append(["".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in rows[0]])
        out, lines = io.StringIO(), []
        for row in rows:
            out.write(ending * chance.choice([0, 0, 2]))
            lines.append(out.getvalue().count("\n") + 1)
            csv.writer(out, lineterminator=ending).writerow(row)
        text = out.getvalue().removesuffix(ending) + ending * chance.randint(0, 2)
        file = opened(tmp_path, text.encode(chance.choice(["utf-8", "utf-8-sig"])))
        lines = [line for line, row in zip(lines, rows, strict=True) if "".join(row).strip()]
        rows = [row for row in rows if "".join(row).strip()]
        assert [file.names, *map(list, file.cells.fill_null("").rows())] == rows
        assert [int(file.place(r).split()[-1]) for r in range(len(rows) - 1)] == lines[1:]


def test_a_blank_line_is_a_missing_cell_when_there_is_one_column(tmp_path):
    batch = opened(tmp_path, b"n\n\n1\n\n2\n\n").read([Field("n", INT, optional=True)])
    assert list(batch.columns["n"]) == [None, 1, None, 2]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'a,b\n"x\ny",1\n\n1\n', "line 5: the row has 1 cell, but the header has 2"),
        (b"a,b\n1,2,3\n4\n", "line 2: the row has 3 cells"),
        (b"a,b,a\n1,2,3\n", "line 1: the header has the column `a` more than once"),
        (b"A,b,A \n1,2,3\n", "line 1: .* more than once .* --column a=1"),
        (b"x,b\n1,2\n", "line 1: the header has no column `a`.* --column a=HEADER"),
        (b"x,y\na,b\n1,2\n", "line 1: .* --header-line 2"),
        (b"a,b\n\xc3\xbc,2\n\xfc,3\n", "line 3: the byte 0xFC is not UTF-8.* retype that cell"),
        (b"a,b\n1,\x00\n", "line 2: a zero byte"),
        (b'a,b\n"x,1\n"y",2\n', "line 2: a quote opens in this row"),
        (b'a,b\n1,2\n"x,1\n', "line 3: a quote opens here and is never closed"),
        (b"", "line 1: the file is empty"),
        (b"\xef\xbb\xbf\r\n", "line 1: the file is empty"),
    ],
)
def test_unclean_files_are_refused(tmp_path, data, words):
    with pytest.raises(DataError, match=r"d\[1\]\.csv, " + words):
        opened(tmp_path, data).read([Field("a", TEXT)])


def test_what_is_no_data_file(tmp_path):
    with pytest.raises(DataError, match=r"gone\.csv: there is no such file"):
        open_data(tmp_path / "gone.csv")
    with pytest.raises(DataError, match="folder"):
        open_data(tmp_path)
    with pytest.raises(DataError, match="cannot be read as Parquet"):
        opened(tmp_path, b"a,b\n", "d.parquet")


def test_a_set_as_a_column_for_each_member(tmp_path):
    fields = [Field("seen", SetType(PET), optional=True)]
    batch = opened(tmp_path, b"seen_dog,seen_cat,k\n1,0,k\n,,k\n1,,k\n").read(fields)
    assert list(batch.columns["seen"]) == [{1}, None, None]
    assert batch.bad["seen"].tolist() == [False, False, True]
    assert "`cat` is missing" in batch.problem("seen", 2)
    with pytest.raises(DataError, match="no column `seen_cat`"):
        opened(tmp_path, b"seen_dog\n1\n").read(fields)


def test_parquet_keeps_its_types_and_empty_text(tmp_path):
    frame = pl.DataFrame({"t": [""], "n": ["12"], "r": pl.Series([0.1], dtype=pl.Float32)})
    write_frame(frame, tmp_path / "d.parquet", inputs=[])
    file = open_data(tmp_path / "d.parquet")
    batch = file.read([Field("t", TEXT), Field("n", INT), Field("r", REAL)])
    assert [column[0] for column in batch.columns.values()] == ["", 12, Fraction(1, 10)]
    assert file.place(0).endswith("d.parquet, row 1")


def test_cells_are_written_as_they_came(tmp_path, capsys):
    data = b',a,a,^b$,*\n007,"x,""y""",,"",1.50\n'
    cells = opened(tmp_path, data).cells
    write_frame(cells, tmp_path / "out.csv", inputs=[])
    write_frame(cells, None, inputs=[])
    assert (tmp_path / "out.csv").read_bytes() == capsys.readouterr().out.encode() == data


def test_lists_are_written_as_json(tmp_path):
    numbers = pl.Series([[0.1, 2], None], dtype=pl.List(pl.Float32))
    write_frame(pl.DataFrame({"r": numbers, "t": [["é"], []]}), tmp_path / "o.csv", inputs=[])
    assert (tmp_path / "o.csv").read_text("utf-8") == 'r,t\n"[0.1, 2.0]","[""é""]"\n,[]\n'


def test_an_input_is_never_overwritten(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("mine")
    (tmp_path / "soft").symlink_to(source)
    os.link(source, tmp_path / "hard")
    for name in ("in.csv", "soft", "hard"):
        with pytest.raises(DataError, match="also an input"):
            write_text("new", tmp_path / name, inputs=[source])
    assert source.read_text() == "mine"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.parquet"
    target.write_text("old")
    with pytest.raises(DataError, match="cannot be written"):
        write_frame(pl.DataFrame({"a": pl.Series([object()], dtype=pl.Object)}), target, inputs=[])
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")
    with pytest.raises(DataError, match="folder does not exist"):
        write_text("", tmp_path / "no" / "out.html", inputs=[])
    with pytest.raises(DataError, match=r"use \.csv or \.parquet"):
        write_frame(pl.DataFrame(), tmp_path / "out.xlsx", inputs=[])


def test_a_replaced_file_stays_private(tmp_path):
    target = tmp_path / "out.html"
    target.touch(mode=0o600)
    write_text("new", target, inputs=[])
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
