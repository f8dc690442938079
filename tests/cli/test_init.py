import datetime
import gzip
import json
import random
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import reqlang
from reqlang.language.types import EnumType, SeqType, SetType

CASES = Path(__file__).parents[1] / "data" / "cases"


def spelt(kind):
    if isinstance(kind, SetType | SeqType):
        return f"{'set' if isinstance(kind, SetType) else 'seq'} of {spelt(kind.item)}"
    return "{" + ", ".join(kind.members) + "}" if isinstance(kind, EnumType) else kind.spelling


@pytest.fixture
def init(run):
    """Write the declarations, see that the data passes them, and give each name's type."""

    def init(*arguments, outputs=()):
        arguments = list(map(str, arguments))
        done = run("init", *arguments, *(f"--output={name}" for name in outputs), status=0)
        Path("first.req").write_bytes(done.stdout_bytes)
        run("validate first.req", *arguments, status=0)
        program = reqlang.load("first.req").program
        assert len(program.outputs) == len(outputs)
        fields = [variable.field for variable in program.inputs + program.outputs]
        return {each.name: "optional " * each.optional + spelt(each.type) for each in fields}

    return init


def written():
    return Path("first.req").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted(CASES.glob("same-*")), ids=lambda path: path.name)
def test_every_spelling_of_the_same_rows_gets_the_same_types(init, path):
    assert [kind.lower() for kind in init(path, outputs=["decision"]).values()][:6] == [
        *("text", "real", "int", "date", "optional bool"),
        "{north, south, zürich}",
    ]
    for seen in ("999.99..12000", "12..60", "2024-01-13..2024-12-25", "missing in 2 rows"):
        assert seen in written()


@pytest.mark.parametrize(
    ("case", "column", "flag", "value", "settled"),
    [
        ("day-or-month", "signed", "--dates", "dmy", "date"),
        ("thousands-or-decimals", "loan_amount", "--decimal", ",", "real"),
        ("thousands-or-decimals", "loan_amount", "--decimal", ".", "int"),
    ],
)
def test_an_ambiguous_column_is_text_until_its_flag_is_given(
    init, case, column, flag, value, settled
):
    path = CASES / f"refuse-{case}.csv"
    assert init(path)[column] == "text"
    assert flag in written()
    assert init(path, flag, value)[column] == settled
    assert f"the same flags: {flag} {value}" in written()


def test_repeated_and_unnamed_columns_are_left_out_until_they_are_named(init):
    Path("t.csv").write_text(",a,b,a\n7,1.5,3,x\n8,2.5,4,y\n")
    assert init("t.csv") == {"b": "int"}
    assert "--column NAME=1" in written()
    assert "`a` is left out" in written()
    flags = ["--column=id=1", "--column=a=2", "--column=other=4"]
    assert init("t.csv", *flags) == {"id": "int", "a": "real", "b": "int", "other": "text"}


def test_odd_headers_and_members_stay_text(init):
    names = ["if", "Sum ($)", "a`b", "x: int rule r: false #", "größe", "optional", "A", "a"]
    words = ["true love", "if", 'say "hi"', "a\\b", "}\nrule r: false", "\x1b[2J", "1st"]
    columns = dict.fromkeys([*names, "two\nlines", "\x1b[31m"], words * 2)
    pl.DataFrame(columns).write_csv("t.csv")
    assert list(init("t.csv")) == [*names, "two lines"]
    assert set(reqlang.load("first.req").program.inputs[0].field.type.members) == set(words)
    assert "\x1b" not in written()


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("0|1|1", "bool"),
        ("1|1|1", "int"),
        ("Y|n|Y", "bool"),
        ("F|N|F|N", "{F, N}"),
        ("0|1|2", "int"),
        ("3.0|NA|-4", "optional int"),
        (f"{10**30}|1", "int"),
        ("1e300|2e300", "real"),
        ("007|007|008|008", "text"),
        ("00|01|01", "text"),
        ("1.5|inf", "text"),
        ("2024-01-01 12:30|2024-01-02 08:00", "timestamp"),
        ("2020-03-01|2020-13-45", "text"),
        ("|", "optional text"),
        ("a|b|NA|a|b", "optional {a, b}"),
        ("1|2-3|1|2-3", "{1, 2-3}"),
        ("[1, 2]|[]|", "optional seq of int"),
        ('[1, "a"]|[2]', "text"),
        ('["a", "\\ud800"]|["a", "\\ud800"]', "text"),
        ('["a", "b"]|["b"]|["a"]', "set of {a, b}"),
        ('["a", "b", "a"]|["c", "d"]', "seq of text"),
    ],
)
def test_the_type_of_a_column(init, cells, kind):
    pl.DataFrame({"c": cells.split("|")}).with_row_index().write_csv("t.csv")
    assert init("t.csv")["c"] == kind


def test_a_stray_word_among_numbers_is_pointed_out(init):
    Path("t.csv").write_text("\n".join(["n", *map(str, range(30)), "NA", "twelve"]))
    assert init("t.csv") == {"n": "text"}
    assert 'mostly numbers, but also "twelve"' in written()


def test_the_last_of_many_pieces_has_its_say(init, monkeypatch):
    monkeypatch.setattr("reqlang.io.dataset.BLOCK_SIZE", 256)
    rows = [f"{n},01/02/2024,{n}.0,{n % 2},01/02/2024" for n in range(200)]
    Path("t.csv").write_text("\n".join(["a,b,c,d,e", *rows, ",13/02/2024,0.5,2,03/02/2024"]))
    assert list(init("t.csv").values()) == ["optional int", "date", "real", "int", "text"]
    assert "2024-02-01..2024-02-13" in written()


def test_every_file_has_its_say(init):
    Path("a.csv").write_text("n,Due Day,word\n1,2024-01-31,x\n2,2024-02-01,x\n")
    Path("b.csv").write_text("word,due_day,n\ny,,2.5\n")
    assert init("a.csv", "b.csv") == {"n": "real", "Due Day": "optional date", "word": "{x, y}"}


def test_a_column_of_no_type_is_left_out(init):
    noon = datetime.time(12)
    pl.DataFrame({"n": [5], "at": [noon], "record": [{"a": noon}]}).write_parquet("t.parquet")
    assert init("t.parquet") == {"n": "int"}
    assert "`at` is left out" in written()


MAKERS = {
    "bool": lambda rng, row: row % 2 == 0,
    "int": lambda rng, row: rng.randint(-(10**9), 10**9),
    "real": lambda rng, row: rng.randint(-999, 999) + 0.25,
    "date": lambda rng, row: datetime.date.fromordinal(rng.randint(730_000, 740_000)),
    "text": lambda rng, row: f"{row:05}",
    "{hot dog, tea, été}": lambda rng, row: ["tea", "hot dog", "été"][row % 3],
    "set of {a, b, c}": lambda rng, row: rng.sample("abc", row % 4),
    "seq of {B, O}": lambda rng, row: ["O", "B", "O"][: row % 4],
    "seq of real": lambda rng, row: [rng.random() for _ in range(3)],
}


def flat(rows):
    def cell(value):
        return json.dumps(value) if isinstance(value, list) else value

    return pl.DataFrame([{name: cell(value) for name, value in row.items()} for row in rows])


def write_workbook(rows, path):
    book = openpyxl.Workbook()
    for row in [list(rows[0]), *flat(rows).rows()]:
        book.active.append(row)
    book.save(path)


WRITERS = {
    "csv": lambda rows, path: flat(rows).write_csv(path),
    "tsv": lambda rows, path: flat(rows).write_csv(path, separator="\t"),
    "txt": lambda rows, path: flat(rows).write_csv(path, separator=";", decimal_comma=True),
    "csv.gz": lambda rows, path: path.write_bytes(gzip.compress(flat(rows).write_csv().encode())),
    "jsonl": lambda rows, path: pl.DataFrame(rows).write_ndjson(path),
    "json": lambda rows, path: pl.DataFrame(rows).write_json(path),
    "parquet": lambda rows, path: pl.DataFrame(rows).write_parquet(path, row_group_size=7),
    "xlsx": write_workbook,
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("suffix", WRITERS)
def test_random_frames_get_the_types_that_made_them(init, suffix, seed):
    rng = random.Random(seed)
    kinds = {f"c {at}": kind for at, kind in enumerate(rng.sample(list(MAKERS), len(MAKERS)))}
    rows = [{name: MAKERS[kind](rng, row) for name, kind in kinds.items()} for row in range(40)]
    *holed, output = rng.sample(list(kinds), 4)
    for name in holed:
        rng.choice(rows)[name] = None
        kinds[name] = f"optional {kinds[name]}"
    WRITERS[suffix](rows, path := Path(f"t.{suffix}"))
    assert init(path, outputs=[output]) == kinds


def test_a_file_is_written_once(run):
    run("init loans.csv -o new.req", status=0)
    first = Path("new.req").read_bytes()
    assert first == run("init loans.csv", status=0).stdout_bytes
    assert "already exists" in run("init loans.csv --output decision -o new.req", status=2).stderr
    assert Path("new.req").read_bytes() == first


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["loans.csv", "--output=decison"], "did you mean `decision`?"),
        (["loans.csv", "--output=guarantor"], "line 2: `guarantor` is missing"),
        ([CASES / "empty-header-only.csv"], "no rows"),
        ([CASES / "refuse-ragged.csv"], "line 4"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, arguments, cause):
    assert cause in run("init -o new.req", *map(str, arguments), status=2).stderr
    assert not Path("new.req").exists()


def test_timestamps_and_durations(init):
    Path("d.csv").write_text(
        "iso,local,day,took,clock\n"
        "2024-05-13T15:04:00Z,13/05/2024 15:04,2024-05-13 00:00,PT1H,09:30:00\n"
        "2024-05-14T00:00:00+02:00,14/05/2024,2024-05-14 00:00,2 days 01:00:00,10:30:00\n"
    )
    assert list(init("d.csv").values()) == ["timestamp", "timestamp", "date", "duration", "text"]
    moment = datetime.datetime(2024, 5, 13, tzinfo=datetime.UTC)
    row = {"at": moment, "took": datetime.timedelta(hours=1)}
    pl.DataFrame([row | {"inner": row}]).write_parquet("d.parquet")
    kinds = init("d.parquet")
    assert (kinds["at"], kinds["took"]) == ("timestamp", "duration")
    assert written().count("timestamp") == written().count("duration") == 2


def test_a_dash_among_numbers_and_labels_that_differ_in_case_get_a_remark(init):
    Path("d.csv").write_text(
        "n,status,grade\n2,open,-\n1,PAID,a\n1,Paid,a\n3,paid,1\n3,open,1\n-,paid,1\n"
    )
    init("d.csv")
    assert written().count('if "-" means no value, add --missing=-') == 1
    assert '# "PAID", "Paid", "paid" differ only in case' in written()
    assert init("d.csv", "--missing=-")["n"] == "optional int"
    assert "means no value" not in written()
