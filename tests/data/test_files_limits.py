"""Small files that would take all the memory or time there is, with the limits scaled down."""

import gzip
import io
import json
import random
import struct
from zipfile import ZIP_BZIP2, ZipFile

import pytest

from reqlang.errors import DataError
from reqlang.io import delimited, json_rows, open_data, open_dataset, sheet_xml, streams
from reqlang.language.types import INT, TEXT
from tests.support.reading import read_columns
from tests.support.workbooks import BOOK, BOOK_LINKS, SHEET, STRINGS, pack, parts

MB = 2**20
HEADER = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'


@pytest.fixture
def small_limits(monkeypatch):
    for module in (streams, sheet_xml):
        monkeypatch.setattr(module, "MAX_UNPACKED", 2 * MB)
    monkeypatch.setattr(sheet_xml, "_SMALL_WORKBOOK", MB // 4)
    monkeypatch.setattr(sheet_xml, "MOST_CELLS", 1000)
    monkeypatch.setattr(sheet_xml, "_MOST_INDEX_BYTES", 10_000)


@pytest.mark.parametrize("start", [b"a,b\n1,2\n1,2\n1,", b'{"a": 1}\n\n\n{"a": "'])
@pytest.mark.parametrize("piped", [False, True])
def test_a_long_line_is_refused_with_its_number(tmp_path, monkeypatch, start, piped):
    data = start + b"x" * 26 * MB
    if piped:
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    else:
        (tmp_path / "d").write_bytes(data)
    with pytest.raises(DataError, match=r"line 4: .* 16 MB"):
        read_columns("-" if piped else tmp_path / "d", {"a": TEXT})


def test_the_first_rows_may_together_be_longer_than_one_may(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_RECORD", MB)
    (tmp_path / "d").write_text("a,b\n" + f"1,{'x' * (MB - 9)}\n" * 3)
    assert read_columns(tmp_path / "d", {"a": INT})[0] == {"a": [1, 1, 1]}


def test_a_long_json_object_is_not_parsed_again_for_each_chunk(tmp_path, monkeypatch):
    sizes = []

    class Counting(json.JSONDecoder):
        def raw_decode(self, text, at):
            sizes.append(len(text) - at)
            return super().raw_decode(text, at)

    monkeypatch.setattr(json_rows, "_STRICT", Counting())
    monkeypatch.setattr(json_rows, "_CHUNK", 100)
    (tmp_path / "d.json").write_text(text := json.dumps({"a": list(range(10_000))}))
    with open_dataset([tmp_path / "d.json"]) as data:
        assert data.names == ["a"]
    assert len(text) <= sum(sizes) < 4 * len(text)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("row", [b"1,2\n", b"\n", b"{}\n", b" ", b"\0"])
def test_a_gzip_bomb_is_refused_before_its_rows_are_read(tmp_path, row):
    (tmp_path / "d").write_bytes(gzip.compress(row * 3 * MB))
    with pytest.raises(DataError, match=r"over 200 times its size; .* unpack it first"):
        open_dataset([tmp_path / "d"])


@pytest.mark.usefixtures("small_limits")
def test_gzipped_data_may_be_of_any_size_until_it_turns_into_a_bomb(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_GROWTH", 4)
    chance = random.Random(0)
    rows = "".join(f"{at},{chance.randbytes(500).hex()}\n" for at in range(3000))
    (tmp_path / "d").write_bytes(data := gzip.compress(f"a,b\n{rows}".encode(), 1))
    assert read_columns(tmp_path / "d", {"a": INT})[0] == {"a": list(range(3000))}
    (tmp_path / "d").write_bytes(data + gzip.compress(b"\n" * 6 * MB))
    with pytest.raises(DataError, match="over 4 times its size"):
        read_columns(tmp_path / "d", {"a": INT})


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("book", "message"),
    [
        (parts(HEADER + "<c/>" * 400_000), "more than 200 times its size"),
        (parts(HEADER, ["a", "b", random.Random(0).randbytes(MB).hex()]), "more than 2 MB"),
        (parts(HEADER * 100, ["a", "b" * 30_000]), "row 70: the sheet holds over 2 MB of text"),
        (parts('<row r="600"><c><v>1</v></c></row>', sheets=2), "before it; pass --sheet"),
        (parts('<row><c r="CV0000999999"><v>1</v></c></row>'), "is no cell's address"),
        (parts('<row r="1048577"/>'), "at most 1,048,576 rows"),
        (parts(HEADER, sheets=200), "list of sheets"),
        *(
            (parts(HEADER) | {part: declared + "<a/>"}, "unknown encoding")
            for declared in ['<?xml version="1.0" encoding="utf-9"?>']
            for part in (BOOK, STRINGS, SHEET)
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_workbook_past_a_limit_or_damaged_is_refused(tmp_path, book, message):
    with pytest.raises(DataError, match=message):
        open_data(pack(tmp_path / "d.xlsx", book))


@pytest.mark.usefixtures("small_limits")
def test_a_chosen_sheet_has_all_the_room(tmp_path):
    book = parts(HEADER + '<row r="500"><c><v>7</v></c></row>', sheets=2)
    assert read_columns(pack(tmp_path / "d.xlsx", book), {"a": INT}, sheet=2)[0] == {"a": [7]}


@pytest.mark.usefixtures("small_limits")
def test_the_size_that_a_workbook_states_is_not_believed(tmp_path):
    path = pack(tmp_path / "d.xlsx", parts(HEADER, ["a", "b", "x" * 3 * MB]))
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(STRINGS.encode()) - 22, 100)
    path.write_bytes(data)
    with ZipFile(path) as archive:
        assert archive.getinfo(STRINGS).file_size == 100
    with pytest.raises(DataError, match="unpacks to more than"):
        open_data(path)


def test_one_part_cannot_be_many_sheets(tmp_path):
    book = parts(HEADER, sheets=2)
    book[BOOK_LINKS] = book[BOOK_LINKS].replace("sheet2", "sheet1")
    with pytest.raises(DataError, match="two of its sheets are stored as one"):
        open_data(pack(tmp_path / "d.xlsx", book))


def test_a_workbook_is_not_unpacked_by_a_method_without_a_bound(tmp_path):
    with ZipFile(tmp_path / "d.xlsx", "w", ZIP_BZIP2) as archive:
        archive.writestr(BOOK, "<a/>")
    with pytest.raises(DataError, match="a method that workbooks do not use"):
        open_data(tmp_path / "d.xlsx")


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize(
    ("rows", "text"),
    [(600, "k"), (100, "<t:s t:c='20000'/>"), (100, "<t:s/>" + "k" * 20_000)],
    ids=["cells", "spaces", "text"],
)
def test_an_ods_file_cannot_repeat_its_cells_without_bound(tmp_path, rows, text):
    cell = f'<t:table-cell t:number-columns-repeated="2"><t:p>{text}</t:p></t:table-cell>'
    row = f'<t:table-row t:number-rows-repeated="{rows}">{cell}</t:table-row>'
    path = pack(tmp_path / "d.ods", {"content.xml": f'<t:table xmlns:t="t">{row}</t:table>'})
    with pytest.raises(DataError, match="over 1,000 cells or 2 MB of text"):
        open_data(path)
