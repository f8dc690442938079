import csv
import gzip
import io
import json
import random
from contextlib import suppress
from datetime import date, datetime

import openpyxl
import polars as pl
import pytest

from reqlang.errors import DataError
from reqlang.io import ReadOptions, dataset, open_data, open_dataset
from reqlang.language.types import BOOL, DATE, INT, REAL, TEXT, SeqType
from tests.support.reading import BAD, read_columns


def test_any_dialect_in_any_pieces_agrees_with_the_csv_module(tmp_path, monkeypatch):
    chance = random.Random(0)
    cells = ["", "é", '5" pipe', '"a""b"', '"x,;|\t"', '"1\r\n2"', '"1\r2\n3"', "€" * 70, 'a""']
    for _ in range(120):
        mark, ending = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
        titles = chance.choice([[], ["Report"], ["Report" + mark * 2, mark * 2], [f"sep={mark}"]])
        rows = [mark.join(chance.choices(cells, k=3)) for _ in range(chance.randint(1, 9))]
        rows.insert(chance.randint(0, len(rows)), "")
        text = ending.join([*titles, mark.join("abc"), *rows]) + chance.choice(["", ending])
        data = text.encode(chance.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        (tmp_path / "d").write_bytes(chance.choice([data, gzip.compress(data)]))
        monkeypatch.setattr(dataset, "BLOCK_SIZE", chance.choice([7, 64, 1 << 20]))
        columns, lines, _ = read_columns(tmp_path / "d", dict.fromkeys("abc", TEXT))
        reader, line, expected = csv.reader(io.StringIO(text, newline=""), delimiter=mark), 1, []
        for row in reader:
            if any(row) and line > len(titles) + 1:
                expected.append((line, *(cell.strip() or None for cell in row)))
            line = reader.line_num + 1
        assert list(zip(lines, *columns.values(), strict=True)) == expected


def test_spaces_may_surround_quotes(tmp_path):
    (tmp_path / "d.csv").write_text('"a" , "b"\n1, "x, y" \n')
    assert read_columns(tmp_path / "d.csv", {"a": INT, "b": TEXT})[0] == {"a": [1], "b": ["x, y"]}


@pytest.mark.parametrize("row", ["1", "1,2,3"])
def test_a_ragged_row_is_found_in_a_late_piece_and_an_unread_column(tmp_path, monkeypatch, row):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 50)
    (tmp_path / "d.csv").write_text("a,b\n" + "1,2\n" * 200 + row)
    with pytest.raises(DataError, match="line 202: the row has"):
        read_columns(tmp_path / "d.csv", {"a": INT})


@pytest.mark.parametrize("start", [b"", b"a,b\n1,2\n1,2\n", b'a,b\n1,"', b'{"a": "'])
def test_an_endless_line_is_refused(tmp_path, start):
    (tmp_path / "d.gz").write_bytes(gzip.compress(start) + gzip.compress(b"x" * 2**20) * 40)
    with pytest.raises(DataError, match=r"16 MB|never closed"):
        read_columns(tmp_path / "d.gz", {"a": TEXT})


def test_damage_gives_only_a_data_error(tmp_path):
    chance, refused = random.Random(0), 0
    sheets(tmp_path / "d", one=[["a", "b"], [1, 2]])
    text = b'a;b\r\n"1,5";2\n3;"x"\n'
    samples = [text, gzip.compress(text), b'[{"a": 1.5}]', (tmp_path / "d").read_bytes()]
    for _ in range(300):
        data = bytearray(chance.choice([*samples, text.decode().encode("utf-16")]))
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.choice(b'\0\xff\x81"\r\n;,{[ ')
        (tmp_path / "d").write_bytes(data)
        refused += 1
        with suppress(DataError):
            read_columns(tmp_path / "d", {"a": REAL})
            refused -= 1
    assert 100 < refused < 300


@pytest.mark.parametrize("array", [False, True])
def test_json_keeps_its_types(tmp_path, monkeypatch, array):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 64)
    rows = [{"n": 10**30 + 1, "t": ""}, {"n": True, "t": 7}, {"n": "3", "S": [1.234]}, {}]
    lines = list(map(json.dumps, rows))
    (tmp_path / "d").write_text(json.dumps(rows) if array else "\r\n\r\n".join(lines), newline="")
    columns, lines, _ = read_columns(tmp_path / "d", {"n": INT, "t": TEXT, "s": SeqType(REAL)})
    assert columns["n"] == [10**30 + 1, BAD, 3, None]
    assert (columns["t"], columns["s"]) == (["", BAD, None, None], [None, None, [1.234], None])
    assert lines == ([1, 2, 3, 4] if array else [1, 3, 5, 7])


@pytest.mark.parametrize(
    "line", ['{"a": 1', "[1]", '{"a": 1, "a": 2}', '{"a": "\\ud800"}', '{"a":' + "[" * 9999]
)
def test_a_bad_json_line_has_its_number(tmp_path, line):
    (tmp_path / "d.jsonl").write_text('{"a": 1}\n\n' + line + '\n{"a": 1}\n')
    with pytest.raises(DataError, match="line 3: "):
        open_data(tmp_path / "d.jsonl")


def sheets(path, **grids):
    book = openpyxl.Workbook()
    for title, rows in grids.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_keeps_its_types_errors_and_row_numbers(tmp_path):
    rows = [[], ["Loans"], ["N", "t", "d", "b"], [1.234, 80331, date(2024, 3, 1), True], []]
    rows += [["#DIV/0!", "007", datetime(2024, 3, 1, 9), "no"], ["#N/A", "#REF!", "=A1", None]]
    path = sheets(tmp_path / "d.xlsx", notes=[["Read me"]], data=rows)
    columns, lines, notes = read_columns(path, {"n": REAL, "t": TEXT, "d": DATE, "b": BOOL})
    assert (columns["n"], columns["t"]) == ([1.234, BAD, None], ["80331", "007", BAD])
    assert (columns["d"], columns["b"]) == ([date(2024, 3, 1), BAD, BAD], [True, False, None])
    assert lines == [4, 6, 7]
    assert "the header was taken from row 3" in notes


def test_several_tables_need_a_choice_of_sheet(tmp_path):
    path = sheets(tmp_path / "d.xlsx", one=[["a", "b"], [1, 2]], two=[["a", "b"], [3, 4]])
    with pytest.raises(DataError, match="`two`; to choose one, pass --sheet one"):
        open_data(path)
    assert read_columns(path, {"a": INT}, sheet="Two")[0] == {"a": [3]}


def test_a_stray_cell_far_away_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "a"
    book.save(tmp_path / "d.xlsx")
    with pytest.raises(DataError, match="stray cell"):
        open_data(tmp_path / "d.xlsx")


def test_a_folder_is_one_data_set(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 16)
    (tmp_path / "part-10.csv").write_text("b,a\nx,4\n")
    pl.DataFrame({"a": [1, 2, 3]}).write_parquet(tmp_path / "part-2.parquet")
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        (tmp_path / name).write_text("a\n9\n")
    columns, lines, notes = read_columns(tmp_path, {"a": INT})
    assert (columns, lines) == ({"a": [1, 2, 3, 4]}, [1, 2, 3, 2])
    assert "`README.md`" in notes
    with open_dataset([tmp_path]) as data, pytest.raises(DataError, match="no column for `b`"):
        data.has("b")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_an_empty_cell_in_quotes_may_end_a_single_column(tmp_path, ending):
    (tmp_path / "d.csv").write_bytes(ending.join(["a", "", "1", '""', "", ""]).encode())
    assert read_columns(tmp_path / "d.csv", {"a": INT})[:2] == ({"a": [None, 1, None]}, [2, 3, 4])


def test_an_option_for_no_declared_column_is_noted(tmp_path):
    (tmp_path / "d.csv").write_text("a,b\n1,2\n")
    assert "`z`, which is not" in read_columns(tmp_path / "d.csv", {"a": INT}, columns={"z": 2})[2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.xlsx", "", "the file is empty"),
        ("d.jsonl", "", "it has 0 columns: none$"),
        ("d.csv", "\n" * 20_000 + "a\n1\n", "starts with over 100 blank rows"),
    ],
    ids=["xlsx", "jsonl", "csv"],
)
def test_a_file_that_shows_no_header_says_why(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(DataError, match=message):
        open_data(tmp_path / name, ReadOptions(columns={"a": 1})).position("a")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(("head", "row"), [("word\n", "{}\n"), ("", '{{"word": "{}"}}\n')])
def test_the_first_byte_past_ascii_may_come_late(tmp_path, monkeypatch, pack, encoding, head, row):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 1 << 19)
    words = ["a" * 999] * 2500 + ["café"] + ["b" * 999] * 2500 + ["naïve"]
    path = tmp_path / "words"
    path.write_bytes(pack((head + "".join(map(row.format, words))).encode(encoding)))
    columns, _, notes = read_columns(path, {"word": TEXT})
    assert columns["word"] == words
    assert ("Windows-1252" in notes) == (encoding == "cp1252")
