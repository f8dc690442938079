from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest

from reqlang.core.results import SearchResult
from reqlang.engines.problem import Nearest
from reqlang.errors import DataError, UnsupportedError
from reqlang.scores.weights import Highest
from reqlang_solvers.solver import GaveUp
from tests.support.searching import Search

BILLION = "output y: int in 0..1000000000"
# Its smallest known solution has 16 digits.
CUBES = "a ** 3 + b ** 3 + c ** 3 == 33"


@pytest.fixture
def ask(program_of):
    def question(text, engine="z3", x=(), timeout=60, length=None, **tables):
        program = program_of(text, **tables)
        return Search(program, engine, x, timeout, length)

    return question


def test_the_minimum_of_a_billion_values_takes_few_calls(ask):
    question = ask(f"input n: int {BILLION} rule r: 3 * y > n and y % 7 == 2", "auto", [10**9])
    expected = next(y for y in range(10**9 // 3 + 1, 10**9) if y % 7 == 2)
    assert question.best() == SearchResult((expected,), optimal=True)
    assert 0 < question.solver_calls < 50


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("true", 10**9 + 1),
        ("y in 10..19 or y > 999999000 or y == 500", 1011),
        ("y != 5 and y // 1000000 != 3", 10**9 - 10**6),
        ("y % 7 == 0", 10**9 // 7 + 1),
        ("y % 2 == 1 and y % 3 != 0 and y < 600000", 200000),
        ("y // 2 * 2 == y and y not in 1000..1999", 5 * 10**8 + 1 - 500),
        ("y * y <= 1000000", 1001),
        ("y < 0", 0),
    ],
)
def test_counts_a_billion_values_without_listing_them(ask, rule, expected):
    assert ask(f"{BILLION} rule r: {rule}").count() == expected


@pytest.mark.parametrize("divisor", [2, -2, Fraction(3, 2), Fraction(-3, 2)])
@pytest.mark.parametrize("operator", ["//", "%"])
def test_division_rounds_as_in_python(ask, engine, operator, divisor):
    text = f"""input d: real output y: int in -300..300
               rule r: -1 <= y {operator} d <= 0.5 and abs(y) < 9 or y > 295"""
    result = {"//": lambda y: y // divisor, "%": lambda y: y % divisor}[operator]
    expected = [y for y in range(-8, 9) if -1 <= result(y) <= 0.5] + list(range(296, 301))
    assert ask(text, engine, [divisor]).feasible(99) == [(y,) for y in expected]


def test_a_zero_divisor_is_unknown_and_not_any_value(ask, engine):
    assert ask("output y: int in -2..2 rule r: 7 // y == -4 or 7 / y > 99", engine).feasible(9) == [
        (-2,)
    ]
    assert ask("output y: int in -2..2 rule r: (7 % y) is missing", engine).feasible(9) == [(0,)]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [("y > 5", 6), ("y * y <= 100", -10), (f"2 * y >= -{10**40} - 1", -(10**40) // 2)],
)
def test_the_minimum_of_an_unbounded_int(ask, rule, expected):
    assert ask(f"output y: int rule r: {rule}").best().y == (expected,)


@pytest.mark.parametrize("rule", ["y < 5", "y % 7 == 3", "y // 3 != 2", "y * y >= 4"])
def test_no_smallest_y(ask, rule):
    question = ask(f"output y: int rule r: {rule}")
    with pytest.raises(UnsupportedError, match="no y is smallest: `y`"):
        question.best()
    with pytest.raises(UnsupportedError, match="infinitely many"):
        question.count()


def test_an_unbounded_int_is_listed_counted_and_approached(ask):
    assert ask("output y: int rule r: y > 3").feasible(3) == [(4,), (5,), (6,)]
    assert ask("output y: int rule r: abs(y) <= 1000").count() == 2001
    assert ask("output y: int rule r: y % 10 == 0").best(Nearest((-15,))).y == (-20,)
    with pytest.raises(UnsupportedError, match="infinitely many"):
        ask("output y: int in 0.. rule r: y % 2 == 0").count()


def test_numbers_too_long_for_str(ask):
    huge = 10**5000
    question = ask("input n: int output y: int in 0.. rule r: y == n + 1", x=[huge])
    assert question.best().y == (huge + 1,)


def test_a_catalogue_of_100_000_rows(ask, engine):
    rng = np.random.default_rng(0)
    prices, scores = rng.permutation(100_000), rng.normal(size=100_000)
    text = """table t {id: int, price: int} input most: int output pick: row of t
              rule r: pick.price <= most"""
    question = ask(text, engine, [30_000], t={"id": np.arange(100_000), "price": prices})
    allowed = np.flatnonzero(prices <= 30_000)
    assert question.best(Highest(scores)).y == (allowed[scores[allowed].argmax()],)
    assert question.count() == 30_001
    assert question.feasible(10**6) == [(code,) for code in allowed]


def test_scores_too_close_for_doubles(ask, engine):
    scores = np.array([10**30, 10**30 + 1, 10**30 + 2], dtype=object)
    assert ask("output y: {a, b, c} rule r: y != c", engine).best(Highest(scores)).y == (1,)


def test_a_slate_from_many_members(ask, engine):
    question = ask("output s: set of {0..59} rule k: len(s) == 3 rule t: sum(s) <= 100", engine)
    # The smallest set leaves out early members for as long as it can.
    assert question.best().y == (frozenset({32, 33, 35}),)


def test_independent_parts_are_counted_apart(ask, engine):
    assert ask("output s: set of {0..99} rule r: 0 in s or 1 in s", engine).count() == 3 * 2**98


def test_a_sequence_takes_its_length_from_the_question(ask, engine):
    text = "output s: seq of bool rule r: forall i in indices(s): not (s[i] and s[i - 1] == true)"
    assert [ask(text, engine, length=n).count() for n in range(6)] == [1, 2, 3, 5, 8, 13]
    with pytest.raises(DataError, match="pass `length`"):
        ask(text, engine).count()


def test_reals_are_exact_in_satisfiable(program_of):
    program = program_of("output y: real rule a: y + 0.1 == 0.3 rule b: y == 0.2 rule c: y < 0.2")
    a, b, c = program.rules
    question = Search(program, "z3")
    assert (question.satisfiable([a, b]), question.satisfiable([a, c])) == (True, False)


@pytest.mark.parametrize(
    ("text", "engine", "message"),
    [
        ("output y: text", "z3", "`y`, which is text"),
        ("output y: date", "sat", "`y`, which is date"),
        ("output y: real in 0..1", "sat", "takes no reals"),
        (BILLION, "sat", "`y` has more"),
        (f"{BILLION} rule far: forall i in 0..y: i != 7", "z3", "rule `far`.*ranges depends"),
        ("output a, b: int in 0..999 rule ratio: a // b == 3", "sat", "rule `ratio`.*many cases"),
    ],
)
def test_says_what_it_cannot_take(ask, text, engine, message):
    with pytest.raises(UnsupportedError, match=message):
        ask(text, engine).best()


def test_one_budget_covers_every_call_of_a_question(program_of):
    program = program_of(f"output a, b, c: int rule hard: {CUBES}")
    question = Search(program, "z3", timeout=0.2)
    assert question.best() == SearchResult(None, "undecided", optimal=False)
    calls = question.solver_calls
    assert question.satisfiable([]) is None
    with pytest.raises(GaveUp):
        question.count()
    assert question.solver_calls == calls


def test_a_timeout_returns_the_y_in_hand(ask, engine, monkeypatch):
    question = ask("output y: int in 0..99999 rule r: y % 7 == 3", engine, timeout=10)
    clock = SimpleNamespace(monotonic=lambda: 0 if question.solver_calls < 2 else 11)
    monkeypatch.setattr("reqlang_solvers.solver.time", clock)
    proposal = question.best(Nearest((50_001,)))
    assert (proposal.reason, proposal.optimal, proposal.y[0] % 7) == (None, False, 3)


def test_a_count_that_takes_too_long_is_undecided(ask):
    with pytest.raises(GaveUp):
        ask(f"{BILLION} rule r: (y * y) % 1000003 < 500000", timeout=0.3).count()
