"""Every figure of a report, against plain Python, and for any split of the data."""

import itertools
import json
import pickle
import random
from collections import Counter
from functools import reduce

import numpy as np
import polars as pl
import pytest

import reqlang
from reqlang.validation.report import Report, merged
from reqlang.validation.tally import MAX_PAIRED, MAX_SOLVED

INPUTS = "input a: int in 0..9  input b: int in 0..9  assume sane: a + b < 17\n"
# The outputs, every y, and each rule as text and in Python.
PROBLEMS = {
    "label": (
        "output y: int in 0..4",
        [{"y": y} for y in range(5)],
        {
            "low": ("y >= a - 3", lambda a, b, y: y >= a - 3),
            "high": ("y <= b", lambda a, b, y: y <= b),
            "odd": ("a > 4 implies y % 2 == 1", lambda a, b, y: a <= 4 or y % 2 == 1),
            "apart": ("a != b", lambda a, b, y: a != b),
        },
    ),
    "many labels": (
        "output y: int in 0..299",
        [{"y": y} for y in range(300)],
        {
            "low": ("y > 30 * a", lambda a, b, y: y > 30 * a),
            "high": ("y < 30 * b + 3", lambda a, b, y: y < 30 * b + 3),
        },
    ),
    "several": (
        "output p, q: bool",
        [{"p": p, "q": q} for p in (False, True) for q in (False, True)],
        {
            "one": ("a > 5 implies p", lambda a, b, p, q: a <= 5 or p),
            "two": ("p implies q", lambda a, b, p, q: q or not p),
            "three": ("b > 4 implies not q", lambda a, b, p, q: b <= 4 or not q),
        },
    ),
    "counted": (
        "output p, q: int in 0..3",
        [{"p": p, "q": q} for p in range(4) for q in range(4)],
        {
            "enough": ("p + q >= a", lambda a, b, p, q: p + q >= a),
            "capped": ("p <= b", lambda a, b, p, q: p <= b),
        },
    ),
}


def problem(name):
    outputs, ys, rules = PROBLEMS[name]
    text = INPUTS + outputs + "".join(f"\nrule {n}: {rule}" for n, (rule, _) in rules.items())
    return reqlang.loads(text), ys, {n: test for n, (_, test) in rules.items()}


def draw(ys, count, labelled=True):
    pick = random.Random(count).choice
    answers = [*ys, dict.fromkeys(ys[0])] if labelled else [{}]
    return [{"a": pick(range(11)), "b": pick(range(10)), **pick(answers)} for _ in range(count)]


def conflict_of(row, ys, tests):
    def possible(names):
        return any(all(tests[name](row["a"], row["b"], **y) for name in names) for y in ys)

    kept = list(tests)
    if row["a"] > 9 or row["a"] + row["b"] >= 17 or possible(kept):
        return None
    for name in reversed(tests):
        if not possible(rest := [other for other in kept if other != name]):
            kept = rest
    return tuple(kept)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("name", PROBLEMS)
def test_rows_with_no_feasible_output_match_brute_force(name, labelled):
    rules, ys, tests = problem(name)
    rows = draw(ys, 150, labelled)
    conflicts = [conflict_of(row, ys, tests) for row in rows]
    lost = [(at, conflict) for at, conflict in enumerate(conflicts) if conflict]

    found = rules.validate(rows).infeasible

    assert lost
    assert (found.rows, found.undecided, found.unsearched) == (len(lost), 0, 0)
    assert found.conflicts == Counter(conflict for _, conflict in lost)
    assert [(row.row, row.conflict) for row in found.examples] == lost[:3]
    for row in found.examples:
        words = " ".join(PROBLEMS[name][2][rule][0] for rule in row.conflict).split()
        assert row.values == {key: str(rows[row.row][key]) for key in "ab" if key in words}


def test_labels_and_pairs_match_plain_python():
    rules, ys, tests = problem("label")
    rows = [row for row in draw(ys, 500) if row["a"] < 10 and row["y"] is not None]
    tests = {"sane": lambda a, b, y: a + b < 17, **tests}
    broken = [[name for name, test in tests.items() if not test(**row)] for row in rows]

    report = rules.validate(rows)

    wrong = sum(map(bool, broken))
    assert (report.labels.consistent, report.labels.inconsistent) == (len(rows) - wrong, wrong)
    assert report.labels.error_floor == wrong / len(rows)
    assert report.labels.error_floor == rules.sample(rows, [row["y"] for row in rows]).error_floor
    assert report.together == Counter(p for row in broken for p in itertools.combinations(row, 2))
    assert rules.validate([{"a": 1, "b": 2}]).labels is None


def test_only_failing_rows_are_searched_and_no_pair_is_asked_twice():
    rules = reqlang.loads("input a: int  output y: {p, q, r}  rule small: a < 5")
    report = rules.validate({"a": [1, 2, 7, 8], "y": ["p", "q", "q", "r"]})
    assert report.infeasible.conflicts == {("small",): 2}
    assert rules.queries.oracle == 2 + 2 * 3


def test_changing_the_data_afterwards_changes_no_report():
    a = np.array([7, 8])
    report = reqlang.loads("input a: int  output y: bool  rule small: a < 5").validate({"a": a})
    a[:] = 0
    assert [row.values for row in report.infeasible.examples] == [{"a": "7"}, {"a": "8"}]


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("name", PROBLEMS)
def test_any_split_merges_to_the_report_of_the_whole(name, labelled):
    rules, ys, _ = problem(name)
    frame = pl.DataFrame(draw(ys, 2000, labelled))
    whole = rules.validate(frame).without_run()
    assert (whole.infeasible.unsearched > 0) == (name in ("many labels", "counted"))
    for seed in range(3):
        cuts = [0, *sorted(random.Random(seed).choices(range(2000), k=3)), 1999, 2000, 2000]
        parts = [rules.validate(frame[start:stop]) for start, stop in itertools.pairwise(cuts)]
        parts = pickle.loads(pickle.dumps(parts))
        from_the_right = reduce(lambda later, early: early.followed_by(later), parts[::-1])
        for total in (merged(parts), reduce(Report.followed_by, parts), from_the_right):
            assert json.dumps(total.without_run().to_dict()) == json.dumps(whole.to_dict())
            assert np.array_equal(total.passed, whole.passed)
    assert json.loads(json.dumps(whole.to_dict())) == whole.to_dict()


def test_searches_of_single_rows_are_capped_and_the_report_says_so():
    rules = reqlang.loads(
        "input a: int  output n: int  rule up: n // 1 > a  rule down: n % 2 + n < 0"
    )
    report = rules.validate({"a": [-5, 3] * 250})
    assert (report.infeasible.rows, report.infeasible.unsearched) == (100, 500 - MAX_SOLVED)
    assert "at least 100 rows" in str(report)
    assert "Not searched for a feasible output: 300 rows" in str(report)


def test_real_outputs_are_searched():
    rules = reqlang.loads("input a: real  output r: real  rule up: r >= a  rule down: r <= 10")
    found = rules.validate({"a": np.arange(1000) / 99, "r": np.full(1000, 11.0)}).infeasible
    assert (found.conflicts, found.unsearched) == ({("up", "down"): 9}, 0)


@pytest.mark.parametrize(("most", "lost"), [(1, 1000), (2, 0)])
def test_rules_that_read_no_input_need_one_search(most, lost):
    rules = reqlang.loads(
        f"output s: set of {{a, b}}  rule few: len(s) <= {most}  rule both: a in s and b in s"
    )
    found = rules.validate({"s": [["a"]] * 1000}).infeasible
    assert (found.rows, found.unsearched) == (lost, 0)


def test_a_sequence_is_searched_at_its_own_length():
    rules = reqlang.loads(
        "input n: int  output s: seq of {x, o}  rule enough: count(t == x for t in s) >= n"
    )
    report = rules.validate({"n": [2, 2, 2], "s": [["o"], ["o", "o"], None]})
    assert [row.row for row in report.infeasible.examples] == [0]
    unlabelled = rules.validate({"n": [2]})
    assert unlabelled.infeasible is None
    assert "were not searched for" in str(unlabelled)


@pytest.mark.parametrize(
    ("rule", "applies"),
    [
        ("a > 3 implies a > 0", lambda a, s: a > 3),
        ("if a > 3 then a > 9", lambda a, s: a > 3),
        ("if a > 3 then (if len(s) > 1 then a > 0)", lambda a, s: a > 3 and len(s) > 1),
        ("forall v in s where v > a: v > 0", lambda a, s: any(v > a for v in s)),
        ("forall v in s: v == a implies v < 9", lambda a, s: a in s),
        ("forall v in {1, 4} where v == a: v in s implies v > 0", lambda a, s: a in {1, 4} & {*s}),
        ("a > 3 or a > 0", None),
        ("forall v in s: v > 0", None),
    ],
)
def test_a_rule_applied_if_some_row_met_its_condition(rule, applies):
    rules = reqlang.loads(f"input a: int  input s: seq of int  rule r: {rule}")
    cases = list(itertools.product([1, 4], [[], [1], [2, 4]]))
    for rows in itertools.combinations(cases, 2):
        report = rules.validate([{"a": a, "s": s} for a, s in rows])
        expected = applies and any(applies(*row) for row in rows)
        assert report.rules["r"].applied is expected
        assert report.never_applied == (("r",) if expected is False else ())
        assert ("Never applied" in str(report)) == (expected is False)


@pytest.mark.parametrize("row", [0, 10_000, 299_999])
def test_one_row_anywhere_makes_a_rule_apply(row):
    rules = reqlang.loads(f"input a: int  rule r: a == {row} implies a >= 0")
    assert rules.validate({"a": np.arange(300_000)}).rules["r"].applied is True


def test_pairs_stay_few_and_exact_for_many_rules():
    rules = reqlang.loads("input a: int\n" + "".join(f"rule r{n}: a < {n}\n" for n in range(1000)))
    a = np.arange(0, 1000, 7)
    report = rules.validate({"a": a})
    assert report.together == {
        (f"r{first}", f"r{second}"): int((a >= second).sum())
        for first, second in itertools.combinations(range(MAX_PAIRED), 2)
    }
    halves = [rules.validate({"a": half}) for half in (a[:5], a[5:])]
    assert merged(halves).together == report.together


def test_a_lazy_frame_streams_only_the_declared_columns():
    rules, ys, _ = problem("label")
    frame = pl.DataFrame(draw(ys, 1000))[np.arange(300_000) % 1000]
    lazy = frame.lazy().with_columns(junk=pl.format("x{}", "a").cast(pl.Int64))
    report, whole = rules.validate(lazy), rules.validate(frame)
    assert report.without_run().to_dict() == whole.without_run().to_dict()
    assert np.array_equal(report.passed, whole.passed)
    assert rules.validate(lazy.head(0)).rows == 0
    with pytest.raises(reqlang.DataError, match="LazyFrame cannot be computed"):
        rules.validate(lazy.with_columns(b="junk"))
    with pytest.raises(reqlang.DataError, match="no column `b`"):
        rules.validate(lazy.drop("b"))


def test_options_for_reading_are_checked():
    rules = reqlang.loads("input a: int")
    with pytest.raises(reqlang.DataError, match="`sheet` can be given only with files"):
        rules.validate({"a": [1]}, sheet="first")
    with pytest.raises(reqlang.DataError, match=r"no option `sep`.*`separator`"):
        rules.validate("a.csv", sep=";")


def test_a_solver_that_gives_up_proves_nothing_and_ends_the_search():
    rules = reqlang.loads(
        "input n: int  output a, b, c: int  rule cubes: a ** 3 + b ** 3 + c ** 3 == n", timeout=0.05
    )
    report = rules.validate({"n": [33, 42, 114]})
    found = report.infeasible
    assert (found.rows, found.undecided, found.unsearched) == (0, 1, 2)
    assert "could not tell" in str(report)
