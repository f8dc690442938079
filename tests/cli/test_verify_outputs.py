"""`reqlang verify` on sets, sequences, numbers and several outputs."""

import itertools
import json
import re
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest

# Each rule file rejects the rows where n is 13.
COMMON = "input n: int  rule lucky: n != 13 "
PETS = "output y: set of {animal, dog, cat}  rule kinds: dog in y or cat in y implies animal in y "
TAGS = (
    "output y: seq of {O, B, I} "
    "rule inside: forall i in indices(y): y[i] == I implies y[i - 1] in {B, I} "
)
ENGINES = ["auto", "enumerate", "diagram", "sat", "z3"]


@pytest.fixture(params=["csv", "parquet"])
def verify(request, run):
    """Verify columns, see that the answers pass `validate`, and give them by output's column."""
    suffix = request.param

    def verify(rules, columns, options="", *, status=0):
        Path("r.req").write_text(COMMON + rules)
        size = len(next(iter(columns.values())))
        save(pl.DataFrame({"n": [0] * size} | columns), f"in.{suffix}")
        done = run(f"verify r.req in.{suffix} -o out.{suffix} --json {options}", status=status)
        if status == 2:
            assert not Path(f"out.{suffix}").exists()
            return done.stderr
        verify.summary = json.loads(done.stdout)
        written = load(f"out.{suffix}")
        answers = written.select(pl.selectors.starts_with("verified_"))
        assert written.drop(answers.columns).equals(load(f"in.{suffix}"))
        answers = answers.drop("verified_status", "verified_rules")
        answers = answers.rename(lambda name: name.removeprefix("verified_"))
        accepted = answers.with_columns(written["n"]).filter(
            written["verified_status"] != "rejected"
        )
        if len(accepted):
            save(accepted, f"back.{suffix}")
            run(f"validate r.req back.{suffix}", status=0)
        return {series.name: list(map(value_of, series.to_list())) for series in answers}

    return verify


def save(frame, name):
    if name.endswith("parquet"):
        return frame.write_parquet(name)
    lists = (series for series in frame if series.dtype.is_nested())
    as_json = {
        s.name: pl.Series([v if v is None else json.dumps(v) for v in s.to_list()]) for s in lists
    }
    return frame.with_columns(**as_json).write_csv(name)


def load(name):
    return pl.read_csv(name, infer_schema=False) if name.endswith("csv") else pl.read_parquet(name)


def value_of(cell):
    spelt = isinstance(cell, str) and re.fullmatch(r"\[.*|true|false|-?[.\d]+(e.*)?", cell)
    return json.loads(cell) if spelt else cell


@pytest.mark.parametrize("engine", ENGINES)
def test_a_set_in_one_cell_comes_back_in_one_cell(verify, engine):
    sets = [["dog", "animal"], ["cat", "dog"], [], ["dog"], ["dgo"], None]
    columns = {"n": [0, 0, 0, 13, 0, 0], "y": sets}
    assert verify(PETS, columns, f"--engine {engine}", status=1) == {
        "y": [["animal", "dog"], ["animal", "dog", "cat"], [], None, None, None]
    }
    assert verify.summary["reasons"] == {"infeasible": 1, "invalid_output": 2}
    assert verify.summary["bound"] is None


def test_a_set_in_columns_comes_back_in_columns(verify):
    columns = {"n": [0, 0, 13], "y_cat": [1, 0, 1], "y_dog": [1, 0, 1], "y_animal": [0, 1, 1]}
    assert verify(PETS, columns, status=1) == {
        "y_animal": [1, 1, None],
        "y_dog": [1, 0, None],
        "y_cat": [1, 0, None],
    }


@pytest.mark.parametrize("option", ["scores", "probs"])
def test_a_set_is_chosen_by_its_members_scores(verify, option):
    logits = np.random.default_rng(0).normal(size=(40, 3))
    numbers = logits if option == "scores" else 1 / (1 + np.exp(-logits))
    columns = dict(zip(["p_animal", "p_dog", "p_cat"], numbers.T, strict=True))
    sets = np.array([s for s in itertools.product([0, 1], repeat=3) if s[0] >= max(s)])
    best = sets[(logits @ sets.T).argmax(axis=1)]
    assert list(verify(PETS, columns, f"--{option} p_").values()) == best.T.tolist()
    assert verify.summary["repaired"] > 0


def test_a_sequence_keeps_its_length(verify):
    columns = {"n": [0, 0, 0, 13], "y": [["B", "I"], ["O", "I", "I"], [], ["O"]]}
    assert verify(TAGS, columns, status=1) == {"y": [["B", "I"], ["O", "B", "I"], [], None]}


@pytest.mark.parametrize("with_transitions", [False, True])
def test_a_sequence_is_chosen_by_its_scores(verify, with_transitions):
    random = np.random.default_rng(1)
    scores = [random.normal(size=(length, 3)) for length in [0, 1, 2, 3, 4, 5] * 3]
    moves = random.normal(size=(3, 3)) * with_transitions
    rows = [f"{'OBI'[k]},{moves[k, 2]},{moves[k, 0]},{moves[k, 1]}" for k in (1, 2, 0)]
    Path("moves.csv").write_text("\n".join([",I,O,B", *rows]))

    def best(table):
        def total(path):
            return table[range(len(path)), path].sum() + moves[path[:-1], path[1:]].sum()

        paths = map(list, itertools.product(range(3), repeat=len(table)))
        valid = (path for path in paths if (0, 2) not in itertools.pairwise([0, *path]))
        return ["OBI"[code] for code in max(valid, key=total)]

    cells = pl.Series([table.tolist() for table in scores], dtype=pl.List(pl.List(pl.Float64)))
    options = "--scores s_" + " --transitions moves.csv" * with_transitions
    assert verify(TAGS, {"s_y": cells}, options) == {"y": list(map(best, scores))}


@pytest.mark.parametrize(
    ("cell", "complaint"),
    [
        ("[[0, 1]]", "3 numbers"),
        ("[0, 0, 1]", "3 numbers"),
        ("[[0, 0, 1]", "JSON list"),
        (None, "got nothing"),
        ('[[0, 0, "1"]]', "must hold numbers"),
        ("[[0, 0, NaN]]", "NaN"),
        ("[[0, 0, 2]]", "from 0 to 1"),
        ("[[[0], [0], [1]]]", "one number"),
    ],
)
def test_a_bad_cell_of_scores_is_placed(verify, cell, complaint):
    message = verify(TAGS, {"p_y": ["[[1, 0, 0]]", cell]}, "--probs p_", status=2)
    assert re.search(rf"(line 3|row 2), column `p_y`: .*{complaint}", message)


@pytest.mark.parametrize(
    ("moves", "complaint"),
    [
        ("O,B,I\n0,0,0\n0,0,0\n0,0,0", "first column"),
        (",O,B,I\nO,0,0,0\nB,0,0,0\nB,0,0,0", "no row for `I`"),
        (",O,B,I\nO,0,0,0\nB,0,0,0\nX,0,0,0", "line 4"),
        (",O,B,X\nO,0,0,0\nB,0,0,0\nI,0,0,0", "`I`"),
        (",O,B,I\nO,0,0,0\nB,0,x,0\nI,0,0,0", "line 3, column `B`"),
    ],
)
def test_bad_transitions_are_refused(verify, moves, complaint):
    Path("m.csv").write_text(moves)
    options = "--scores s_ --transitions m.csv"
    assert complaint in verify(TAGS, {"s_y": ["[[1, 0, 0]]"]}, options, status=2)


def test_several_outputs_are_scored_by_name(verify):
    rules = (
        f"{TAGS} output on: bool  output size: {{s, l}}  output extras: set of {{a, b}} "
        "rule linked: on implies size == l and a in extras and y[0] == B"
    )
    columns = {
        "s_y": ["[[1, 0, -Infinity]]"] * 2,
        "s_on": [9, 1],
        "s_size_s": [1, 1],
        "s_size_l": [0, 0],
        "s_extras_a": [-1, -1],
        "s_extras_b": [1, 1],
    }
    assert verify(rules, columns, "--scores s_") == {
        "y": [["B"], ["O"]],
        "on": [True, False],
        "size": ["l", "s"],
        "extras_a": [1, 0],
        "extras_b": [1, 1],
    }


def test_several_outputs_of_mixed_kinds(verify):
    rules = (
        "output sale: bool  output price: real in 0..  output note: text  output day: date "
        "rule cheap: sale implies price <= 10"
    )
    columns = {
        "n": [0, 0, 13],
        "sale": [True] * 3,
        "price": [10.25, 50.0, 1.0],
        "note": ['a,"b"'] * 3,
        "day": ["2024-02-29"] * 3,
    }
    answers = verify(rules, columns, status=1)
    assert answers["sale"] == [True, False, None]
    assert answers["price"] == [pytest.approx(10), 50, None]
    assert answers["note"] == ['a,"b"', 'a,"b"', None]
    assert list(map(str, answers["day"])) == ["2024-02-29", "2024-02-29", "None"]


def test_reals_read_back_exactly(verify):
    rules = "output a, b: real  rule adds_up: a + b == 1  rule strict: 3 * a > 1"
    a, b = np.random.default_rng(2).normal(size=(2, 30))
    answers = verify(rules, {"a": a, "b": b})
    cost = np.abs(answers["a"] - a) + np.abs(answers["b"] - b)
    nearest = np.maximum(a, 1 / 3)
    assert cost == pytest.approx(np.abs(nearest - a) + np.abs(1 - nearest - b), abs=1e-5)


@pytest.mark.parametrize("kind", ["real", "seq of real"])
def test_kept_reals_lose_no_digit(verify, kind):
    numbers = [0.1 + 0.2, 5e-324, 1.7976931348623157e308, 1e21, -1 / 3]
    cells = numbers if kind == "real" else [numbers]
    assert verify(f"output y: {kind}", {"y": cells}) == {"y": cells}


@pytest.mark.parametrize("nested", [False, True])
def test_a_kept_decimal_is_not_rounded_out_of_the_rules(run, nested):
    rules = "y: seq of real  rule r: y[0] > 1" if nested else "y: real  rule r: y > 1"
    Path("r.req").write_text(f"output {rules}")
    numbers = [Decimal("2.00000000000000000001"), Decimal("1.00000000000000000001")]
    pl.DataFrame({"y": [[n] for n in numbers] if nested else numbers}).write_parquet("d.parquet")
    done = run("verify r.req d.parquet", status=2)
    assert "row 2: a `real` output" in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("floor", [5, 10**30])
def test_integers_of_any_size(verify, floor):
    rules = (
        "output y: int  output ys: seq of int "
        f"rule high: y >= {floor} and forall v in ys: v >= {floor}"
    )
    columns = {"n": [0, 13], "y": [1, 1], "ys": [[1, 2], [1]]}
    assert verify(rules, columns, status=1) == {"y": [floor, None], "ys": [[floor] * 2, None]}


@pytest.mark.parametrize(
    ("rules", "columns", "options", "complaint"),
    [
        ("output y: real", {"p_y": [1]}, "--scores p_", "has no scores"),
        ("output y, z: bool", {"y": [1]}, "", "no column `z`"),
        ("output y, z: bool", {"p_y": [1]}, "--probs p_", "no column `p_z`"),
        ("output y: {a}  output y_a: bool", {"p_y_a": [1]}, "--probs p_", "two outputs"),
        ("output y: set of {a}  output y_a: bool", {"y_a": [1]}, "", "two outputs"),
        (PETS, {"y_dog": [1], "y_cat": [1]}, "", "`y_animal`"),
        (PETS, {"y_dog": [1], "verified_y_cat": [1]}, "", "overwritten"),
        (TAGS, {"y": [["O"]]}, "--transitions m.csv", "neither is given"),
        ("output y: bool", {"s_true": [1]}, "--scores s_ --transitions m.csv", "sequence"),
        ("output y: seq[2] of {a}", {"s_y": ["[[1]]"]}, "--scores s_", "2 positions"),
    ],
)
def test_what_cannot_be_read_or_written_is_refused(verify, rules, columns, options, complaint):
    assert complaint in verify(rules, columns, options, status=2)


@pytest.mark.parametrize(
    ("rules", "header", "options", "added"),
    [
        (PETS, "y", "", "verified_y"),
        (
            PETS,
            "sanimal,sdog,scat",
            "--scores s",
            "verified_y_animal,verified_y_dog,verified_y_cat",
        ),
        (TAGS, "sy", "--scores s", "verified_y"),
        ("output a, b: real", "a,b", "", "verified_a,verified_b"),
    ],
)
def test_a_file_with_no_rows_keeps_its_header(run, rules, header, options, added):
    Path("r.req").write_text(rules)
    Path("d.csv").write_text(f"{header}\n")
    done = run(f"verify r.req d.csv {options}", status=0)
    assert done.stdout == f"{header},{added},verified_status,verified_rules\n"
    assert done.stderr.endswith("Oracle queries: 0. Solver calls: 0.\n")


def test_solver_calls_are_reported(verify):
    verify("output y: real  rule r: y > 1 or y < -1", {"y": [0.5]}, "--engine z3")
    assert verify.summary["solver_calls"] > 0
    assert verify.summary["not_optimal"] == 0
