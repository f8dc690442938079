import pytest

import reqlang
from reqlang.drafting import draft_rules
from reqlang.io import ReadOptions, open_data

RULES = "input id: int  input x: real  rule small: x < 100"


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("d.csv", "id,x,n\n1,2,Müller\n".encode() + b"2,3,Jos\xe9\n", "line 3.*retype that cell"),
        ("d.json", b'{"id":{"0":1,"1":2},"x":{"0":5,"1":500}}', 'orient="records"'),
        ("d.json", b'{"columns":["id","x"],"index":[0],"data":[[1,5]]}', 'orient="records"'),
        ("d.txt", b'"id" "x"\n1 5\n', '--separator " "'),
        ("d.csv", b"id,x\n1,1,5\n", "starts with its name"),
    ],
)
def test_a_refusal_gives_advice_that_fits(tmp_path, name, data, said):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(reqlang.DataError, match=said):
        reqlang.loads(RULES).validate(tmp_path / name)


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_doubtful_point_beside_a_file_of_commas_is_refused(tmp_path, names):
    for name, cell in zip(names, ['"2,5"', "1.500"], strict=True):
        (tmp_path / f"{name}.csv").write_text(f"id,x\n1,{cell}\n")
    with pytest.raises(reqlang.DataError, match="decimals or thousands"):
        reqlang.loads(RULES).validate(tmp_path)
    assert reqlang.loads(RULES).validate(tmp_path, decimal=",").failed_rows == 1


def test_what_was_assumed_in_a_table_is_reported(tmp_path):
    (tmp_path / "t.csv").write_text("k,v\na,1.234\n")
    (tmp_path / "d.csv").write_text("id,x\n1,2\n")
    rules = reqlang.loads(f"table t {{k: text, v: real}} {RULES}", tables={"t": tmp_path / "t.csv"})
    (note,) = rules.validate(tmp_path / "d.csv").notes
    assert "t.csv: column `v` was read with a decimal point" in note


def test_init_says_that_a_header_looks_like_data(tmp_path):
    (tmp_path / "d.csv").write_text("1,5\n2,6\n3,7\n")
    text = draft_rules([tmp_path / "d.csv"], [], ReadOptions())
    assert "although it holds numbers" in " ".join(text.replace("#", "").split())


def test_a_long_number_inside_a_json_cell_stays_as_it_came(tmp_path):
    cell = '{"a": [12345678901234567890.12, true, null, "é"]}'
    (tmp_path / "d.jsonl").write_text(f'{{"id": 1, "n": {cell}}}', encoding="utf-8")
    assert open_data(tmp_path / "d.jsonl").cells["n"].to_list() == [cell]
