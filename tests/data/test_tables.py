import pickle
from datetime import date

import numpy as np
import pytest

from reqlang.data.columns import stored_rows
from reqlang.errors import DataError
from reqlang.io.tables import fill_tables
from reqlang.language.types import DATE, INT, REAL, TEXT, Field, SeqType, SetType, Table


def fill(tables, given, folder):
    for table in tables if folder else ():
        table.home = str(folder / "rules.req")
    fill_tables(tables, given, folder is not None)


def films(path=None, keyed=True):
    return Table("films", path, [Field("title", TEXT), Field("age", INT)], keyed=keyed)


def linked():
    """The first table's keys are rows of the second, which refers to both."""
    notes, days = Table("notes", None, keyed=True), Table("days", None, keyed=True)
    notes.fields = [Field("day", days.row_type), Field("point", SeqType(REAL, 2))]
    days.fields = [
        Field("day", DATE),
        Field("next", days.row_type, optional=True),
        Field("notes", SetType(notes.row_type)),
    ]
    return [notes, days]


def test_tables_refer_to_each_other_and_survive_pickling():
    first, second = "2024-01-01", "2024-01-02"
    points = np.array([[1.0, 2.0]])
    days = {"day": [first, second], "next": [second, None], "notes": [[second], []]}
    tables, again = linked(), linked()
    fill_tables(tables, {"notes": {"day": [second], "point": points}, "days": days}, None)
    points[:] = 0
    fill_tables(again, pickle.loads(pickle.dumps({t.name: stored_rows(t) for t in tables})), None)
    for notes, days in (tables, again):
        assert (notes.size, days.size, notes.keys) == (1, 2, (date(2024, 1, 2),))
        assert [list(cells) for cells in notes.cells.values()] == [[1], [(1, 2)]]
        assert list(days.cells["next"]) == [1, None]
        assert list(days.cells["notes"]) == [{0}, set()]
        assert days.cells["next"].type == days.row_type


def test_rows_come_from_the_file_unless_they_are_given(tmp_path):
    (tmp_path / "f.csv").write_text("age,title\n12,007\n")
    for given, folder, keys in [
        ({}, tmp_path, ("007",)),
        ({"films": [["Up", 0]]}, tmp_path, ("Up",)),
        ({"films": str(tmp_path / "f.csv")}, None, ("007",)),
    ]:
        table = films("f.csv")
        fill([table], given, folder)
        assert table.keys == keys
    with pytest.raises(DataError, match="read no file"):
        fill([films("f.csv")], {}, None)


def test_a_path_stays_inside_the_folder(tmp_path):
    outside, folder = tmp_path / "rules-old.csv", tmp_path / "rules"
    outside.write_text("title,age\nUp,0\n")
    folder.mkdir()
    (folder / "link.csv").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for path in ("../rules-old.csv", str(outside), "link.csv", "up/rules-old.csv"):
        with pytest.raises(DataError, match="stay inside"):
            fill([films(path)], {}, folder)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({}, "table `films`: no rows were supplied"),
        ({"flims": []}, "no table `flims`; did you mean `films`"),
        ([1], "map names to rows"),
        ({"films": []}, "table `films`: it has no rows"),
        ({"films": {"title": ["a"]}}, "table `films`: the data has no column `age`"),
        ({"films": {"title": ["a"], "age": [1, 2]}}, "differ in length"),
        ({"films": [["a", 1], ["b", "x"]]}, "table `films`: row 1, column `age`: expected a whole"),
        ({"films": [["a", 1], [None, 2]]}, "row 1, column `title`: .* missing"),
        ({"films": [["ü", 1], ["u\u0308", 2]]}, 'row 1, column `title`: the key "ü" .* row 0'),
    ],
)
def test_bad_tables(given, words):
    with pytest.raises(DataError, match=words):
        fill([films()], given, None)


def test_a_bad_cell_of_a_file_has_its_line(tmp_path):
    (tmp_path / "f.csv").write_text("title,age\n\nUp,x\n")
    with pytest.raises(DataError, match=r"table `films`: .*f\.csv, line 3, column `age`"):
        fill([films("f.csv")], {}, tmp_path)


def test_only_row_of_needs_keys():
    table = films(keyed=False)
    fill([table], {"films": [["a", 1], ["a", 2]]}, None)
    assert (table.size, table.keys, list(table.cells["age"])) == (2, (), [1, 2])


def test_a_key_cannot_be_a_row_of_its_own_table():
    table = Table("t", None, keyed=True)
    table.fields = [Field("key", table.row_type)]
    with pytest.raises(DataError, match="leads back"):
        fill([table], {"t": [["a"]]}, None)


def test_a_table_file_is_read_like_data(tmp_path):
    (tmp_path / "f.csv").write_bytes("Films\r\nTitle;Age\r\nAmélie ;16,0\r\n".encode("cp1252"))
    table = films("f.csv")
    fill([table], {}, tmp_path)
    assert (table.keys, list(table.cells["age"])) == (("Amélie",), [16])
    (tmp_path / "f.csv").write_text("title;age\nUp;1,000\n")
    with pytest.raises(DataError, match=r"ambiguous.* change the file itself"):
        fill([films("f.csv")], {}, tmp_path)
