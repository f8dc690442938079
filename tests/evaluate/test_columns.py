"""The column evaluator against the row evaluator, on every form of column and of frame."""

import random
from fractions import Fraction

import numpy as np
import pytest

from reqlang.data.columns import Column, Ragged, code_run
from reqlang.evaluate import folds, operations, ratios
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.row import compile_node
from reqlang.language import functions
from reqlang.language import text as text_functions
from reqlang.language.checker import check
from reqlang.language.program import Range, walk
from reqlang.language.types import (
    BoolType,
    DateType,
    Labels,
    NumberType,
    SeqType,
    SetType,
    TextType,
)
from reqlang_grammar import Source
from reqlang_solvers.doubles import as_printed

DECLARATIONS = """
type Colour = {red, green, blue, grey}
table films {id: int, name: text, price: optional real, point: seq of real, tags: set of Colour,
             next: optional row of films, adult: bool}
table nothing {id: int, cost: real}
input p, q: optional bool
input i, j: optional int
input k: optional int in -2..4
input a, b, c: optional real
input day: optional date
input t, u: optional text
input colour: optional Colour
input digit: optional {1, 2, 5}
input colours, others: optional set of Colour
input words: optional set of text
input codes: optional set of int
input seen: optional set of row of films
input s, r: optional seq of real
input point: optional seq[3] of real
input names: optional seq of text
output pick: row of films
output amount: real
"""
CONDITIONS = """
p and q or not p and i > j
(p iff q) or (p implies a < b)
a + b == c
a + b - amount <= c + i - j
-a < b or a == i or a >= 0.3 or i > 2.5 or i != 1e30 or a < 1e399
a * b > c * amount
a / b >= c or i / j == 1 / 3
a / (b + c - 0.3) is missing
a // b == i or i // j < k
a % b == c or i % j == k or a % 0.1 == 0
floor(a + b) == ceil(c * 10)
abs(a - b) <= abs(i) and a ** 3 > j ** 2 and c ** 0 == 1
min(a, b, i) < max(c, 0.3, a + b, i / j)
near(a + b, c) or near(a, b, 0.1)
(if p then a else i) + (if q then 1 / 3 else b / c) > 0.5
(if a + b == c then p else q)
default(a, 0.5) + default(i / j, b) < default(c * c, amount)
count(p, q, a > b) >= k
day + k > 2024-01-31 or day - 2024-01-01 == i
t == u or t < u or t >= "b" or "a" == u
contains(t, u) or contains_word(lower(t), "a") or starts_with("ab", u) or ends_with(t, pick.name)
len(if p then t else lower(u)) == len(default(t, "none"))
colour in {red, blue} or colour > green or digit * 2 == k or contains(colour, "re")
red in colours or colour in others or colour in pick.tags or blue in pick.tags
colour in (if p then colours else pick.tags) or len(default(colours, others)) == k
colours == others or s != r
t in words or "a" in words or pick.name in words or lower(u) in names
i in codes or 2 in codes or i * j in codes or k in {1, 2, 9} or a in s or a + b in {0.3, 1}
pick in seen or pick.next in seen or pick.next.next.price > amount or pick.adult
s[k] == a or s[i] + r[0] > 0 or names[k] != t or s[floor(a * b)] > 0
(if p then s else point)[k] < default(r, s)[1]
sum(s) == c or min(s) < max(r)
sum(v / a for v in s where v > b) > max(v * i for v in r where p)
forall v in s: exists w in r where w != a: v + w >= c
forall n in indices(s): s[n] <= s[n + 1] or s[n - 1] == r[n]
exists n in k..3: sum(m * a for m in 0..n) == c
exists n in i..i + k: n % 2 == 0 and n > j
sum(n * a for n in 1..4 where n > k) > min(n + b for n in 1..4 where n != k)
count(x in others for x in colours) == k or (exists x in Colour: x in colours and x != colour)
forall w in words: contains(t, w) or w in names or (exists n in codes: n + k in codes)
forall f in films: f in seen or f.price * 2 > a or contains(lower(f.name), t)
sum(f.price + amount for f in films where f.adult) > max(f.price for f in seen where f != pick)
sum(f.id / 7 for f in films) > a or (exists f in films: forall x in f.tags: x in colours)
(forall n in nothing: n.cost > a) and min(n.cost + a for n in nothing) is missing
euclidean(s, r) < a or manhattan(s, point) == b or chebyshev(point, pick.point) > 1
min(euclidean(point, f.point) for f in films where len(f.point) == 3) + 0.1 < a
exists f in films: manhattan(s, f.point) <= chebyshev(f.point, pick.point)
""".strip()
REALS = {
    "money": [0.0, 0.1, 0.2, 0.3, 0.5, 1.0, -0.1, 3.0, 19.99],
    "doubles": [0.0, 0.1, 0.2, 0.3, 0.1 + 0.2, 1 / 3, 1.0, -1.0, 2.0**63, 1e308, -1e308, 5e-324],
    "objects": [0, 1, Fraction(1, 10), Fraction(1, 5), Fraction(3, 10), Fraction(1, 3), 10**350],
}
INTEGERS = {
    "money": [0, 1, 2, 3, -1, -3],
    "doubles": [0, 1, 2, 3, -1, 2**53 + 1, 2**63 - 1, -(2**63) + 1],
    "objects": [0, 1, 2, -3, 2**63, -(10**30)],
}


def random_value(rng, kind, style):
    match kind:
        case BoolType():
            return rng.random() < 0.5
        case NumberType(whole=True, low=low, high=high):
            return rng.choice(INTEGERS[style]) if low is None else rng.randint(low, high)
        case NumberType():
            number = rng.choice(REALS[style])
            return as_printed(number) if isinstance(number, float) else number
        case DateType():
            return 738_916 + rng.randint(-3, 3)
        case TextType():
            return rng.choice(["", "a", "A b", "ab", "b", "é", "İ"])
        case Labels():
            return rng.randrange(kind.size)
        case SetType(item):
            return frozenset(random_value(rng, item, style) for _ in range(rng.randrange(4)))
        case SeqType(item, length):
            length = rng.randrange(4) if length is None else length
            return tuple(random_value(rng, item, style) for _ in range(length))


def in_other_form(column):
    """Doubles for fractions, small codes, and a matrix for sets of labels."""
    kind, values = column.type, column.values
    if isinstance(kind, SetType) and isinstance(kind.item, Labels):
        rows = [[code in (row or ()) for code in range(kind.item.size)] for row in column]
        values = np.array(rows, dtype=bool).reshape(len(column), kind.item.size)
    elif isinstance(values, Ragged):
        values = Ragged(values.starts, values.lengths, in_other_form(values.items))
    elif isinstance(kind, Labels):
        values = values.astype(np.int8)
    elif isinstance(kind, NumberType) and not kind.whole:
        values = values.astype(np.float64)
    return Column(kind, values, column.known)


def random_column(rng, field, size, style):
    gaps = rng.choice([0, 0.2]) if field.optional else 0
    values = [
        None if rng.random() < gaps else random_value(rng, field.type, style) for _ in range(size)
    ]
    column = Column.of(field.type, values)
    return column if style == "objects" else in_other_form(column)


def load(text, rng=None, style="money"):
    def fill(tables):
        for table in tables:
            table.size = 0 if table.name == "nothing" else 5
            table.keys = list(range(table.size))
        for table in tables:
            for field in table.fields:
                table.cells[field.name] = random_column(rng, field, table.size, style)
            table.cells["id"] = Column.of(table.fields[0].type, table.keys)

    return check(Source("test.req", text), fill)


def assert_agrees(frame, nodes, columns):
    """Every node that reads only these columns has the values that it has row by row."""
    variables = list(columns)
    rows = [[column[row % len(column)] for column in columns.values()] for row in range(frame.size)]
    for node in nodes:
        if node.free <= set(variables) and not isinstance(node, Range):
            expected = list(map(compile_node(node, variables), rows))
            found = list(frame.evaluate(node))
            assert (found * frame.size if len(found) == 1 else found) == expected
            if isinstance(node.type, BoolType):
                assert frame.holds(node).tolist() == [value is True for value in expected]
                assert frame.fails(node).tolist() == [value is False for value in expected]


@pytest.mark.parametrize("condition", CONDITIONS.splitlines())
@pytest.mark.parametrize("style", REALS)
def test_columns_agree_with_rows(condition, style, monkeypatch):
    rng = random.Random(condition + style)
    program = load(f"{DECLARATIONS} rule tested: {condition}", rng, style)
    root = program.rules[0].condition
    nodes, evaluator = list(walk([root])), ColumnEvaluator(program)

    def columns(variables, *sizes):
        used = [variable for variable in variables if variable in root.free]
        return {v: random_column(rng, v, rng.choice(sizes), style) for v in used}

    # Small thresholds send small data down each of the ways to fold.
    for long, pairs in [(1024, 2**16), (2, 7), (12, 1)]:
        monkeypatch.setattr(folds, "_LONG", long)
        monkeypatch.setattr(folds, "_BLOCK_PAIRS", pairs)
        x, y = columns(program.inputs, 16), columns(program.outputs, 16, 1)
        frame = evaluator.frame(16, x)
        assert_agrees(frame.bind(y), nodes, x | y)

        rows = np.array(rng.choices(range(16), k=20))
        y = columns(program.outputs, 20)
        assert_agrees(frame.bind(y, rows), nodes, {v: c.take(rows) for v, c in x.items()} | y)

        mixed = columns(program.inputs + program.outputs, 1, 13)
        assert_agrees(evaluator.frame(13, mixed), nodes, mixed)

        x, pick = columns(program.inputs, 1), program.outputs[0]
        y = columns(program.outputs, 1) | {pick: code_run(pick.type, 1, 5)}
        assert_agrees(evaluator.frame(1, x).bind(y), nodes, x | y)

    empty = columns(program.inputs + program.outputs, 0)
    assert_agrees(evaluator.frame(0, empty), nodes, empty)


def holds(text, *arrays):
    program = load(text)
    pairs = zip(program.inputs, arrays, strict=True)
    columns = {variable: Column(variable.type, array) for variable, array in pairs}
    frame = ColumnEvaluator(program).frame(len(arrays[0]), columns)
    return frame.holds(program.rules[0].condition)


def test_every_column_form_is_of_a_declared_function():
    names = vars(functions) | vars(text_functions)
    declared = {f for f in names.values() if isinstance(f, functions.Function)}
    assert declared > set(operations.FUNCTIONS)


def test_only_the_odd_rows_of_money_leave_int64(monkeypatch):
    converted = []
    convert = ratios.of_doubles
    monkeypatch.setattr(ratios, "of_doubles", lambda a: converted.append(len(a)) or convert(a))
    a, b = np.random.default_rng(0).integers(0, 10**8, size=(2, 5000))
    a, b, c = a / 100, b / 100, (a + b) / 100
    rule = "input a, b, c: real rule adds_up: a + b == c"
    assert holds(rule, a, b, c).all()
    assert converted == []
    a[[7, 4001]], b[[7, 4001]], c[[7, 4001]] = 0.1, 0.2, 0.1 + 0.2
    assert np.flatnonzero(~holds(rule, a, b, c)).tolist() == [7, 4001]
    assert converted == [2]


@pytest.mark.parametrize("rows", [1, 2, 300])
@pytest.mark.parametrize("name", ["euclidean", "manhattan", "chebyshev"])
def test_long_distances_round_as_they_do_for_one_row(name, rows):
    program = load(f"input s, r: seq[64] of real rule close: {name}(s, r) < 9")
    rng = np.random.default_rng(rows)
    columns = {}
    for variable in program.inputs:
        items = Column(variable.type.item, rng.normal(size=rows * 64))
        columns[variable] = Column(variable.type, Ragged.packed(np.full(rows, 64), items))
    frame = ColumnEvaluator(program).frame(rows, columns)
    assert_agrees(frame, [program.rules[0].condition.left], columns)


def test_a_range_past_the_limit_is_unknown():
    ends = np.array([3, 5_000_001, 2**63 - 1, -(2**63)])
    rule = "input n: int rule r: sum(m for m in 1..n) is missing"
    assert holds(rule, ends).tolist() == [False, True, True, False]


def test_long_chains():
    values = np.array([0.1, 0.1 + 0.2, 4999.0, 5000.0])
    options = " or ".join(f"a + {n} == {2 * n}" for n in range(5000))
    assert holds(f"input a: real rule r: {options}", values).tolist() == [False, False, True, False]
    terms = " + ".join(f"a * {n}" for n in range(1, 5001))
    found = holds(f"input a: real rule r: {terms} == 1250250", values)
    assert found.tolist() == [True, False, False, False]


def test_deep_nesting():
    term = "a"
    for _ in range(65):
        term = f"abs(1 - abs({term}))"
    loops = "".join(f"forall v{n} in k..k: " for n in range(190))
    values = np.array([0.25, 1 / 3])
    assert holds(f"input a: real rule r: {term} == 0.75", values).tolist() == [True, False]
    found = holds(f"input k: int rule r: {loops} v0 + v189 == 4", np.array([2, 3]))
    assert found.tolist() == [True, False]
