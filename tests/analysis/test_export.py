"""Exported text is understood from its comments alone, as another tool's user would."""

import datetime
import itertools
import json
import random
import re
from collections import Counter
from fractions import Fraction

import pytest
import z3
from click.testing import CliRunner
from pysat.formula import CNF
from pysat.solvers import Solver

import reqlang
from reqlang.analysis.formats.exporting import export_rules
from reqlang.analysis.formats.importing import import_rules
from reqlang.cli import main
from reqlang_grammar import quote_name
from tests.support.generator.files import seeds
from tests.support.generator.small import SHAPES, small


def export(text, dialect, max_length=4, tables=None):
    return export_rules(reqlang.loads(text, tables=tables).program, dialect, max_length)


def legend_entry(comment):
    name, _, table = comment.partition("; ")
    pairs = re.findall(r'(-?\d+) = ("[^"]*"|[^,]+)', table)
    return name, {None if v == "missing" else json.loads(v): int(code) for code, v in pairs}


def parts(record):
    """A pair's values, under the names that the comments use."""
    found = {}
    for name, value in record.items():
        label = quote_name(name)
        found[f"{label} is missing"] = value is None
        if isinstance(value, frozenset):
            found |= {f"{member} in {label}": True for member in value}
        elif isinstance(value, list):
            found[f"len({label})"] = len(value)
            found |= {f"{label}[{at}]": item for at, item in enumerate(value)}
        else:
            found[label] = value
    return found


class Dimacs:
    def __init__(self, text):
        self.cnf = CNF(from_string=text)
        self.size, count = map(int, re.search(r"(?m)^p cnf (\d+) (\d+)$", text).groups())
        assert count == len(self.cnf.clauses)
        assert self.cnf.nv <= self.size
        entries = re.findall(r"(?m)^c ([\d ]+): (.*)$", text)
        self.legend = [([*map(int, at.split())], *legend_entry(rest)) for at, rest in entries]
        self.solver = self.fresh_solver()

    def fresh_solver(self):
        solver = Solver()
        for clause in [*self.cnf.clauses, *([n, -n] for n in range(1, self.size + 1))]:
            solver.add_clause(clause)
        return solver

    def accepts(self, record):
        given, literals = parts(record), []
        for digits, name, codes in self.legend:
            if name in given or not codes:
                code = codes[given[name]] if codes else given.get(name, False)
                literals += [n if code >> place & 1 else -n for place, n in enumerate(digits)]
        return self.solver.solve(literals)

    def count(self):
        with self.fresh_solver() as solver:
            return sum(1 for _ in solver.enum_models())


class Smtlib:
    def __init__(self, text):
        self.context = z3.Context()
        self.solver = z3.SimpleSolver(ctx=self.context)
        self.solver.from_string(text)
        entries = re.findall(r"(?m)^; (v\d+): (.*)\n\(declare-const \1 (\w+)\)$", text)
        self.legend = [
            (getattr(z3, sort)(symbol, self.context), *legend_entry(rest))
            for symbol, rest, sort in entries
        ]

    def accepts(self, record):
        given, fixed = parts(record), []
        for constant, name, codes in self.legend:
            if z3.is_bool(constant):
                fixed.append(constant == given.get(name, False))
            elif name in given and (value := codes.get(given[name], given[name])) is not None:
                day = isinstance(value, datetime.date)
                fixed.append(constant == (value.toordinal() if day else value))
        verdict = self.solver.check(fixed)
        assert verdict != z3.unknown
        return verdict == z3.sat


def every_pair(values):
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", seeds(4))
def test_random_rules_are_read_back_with_the_same_answers(seed, shape):
    file = small(seed, shape)
    rules = reqlang.loads(file.text, tables=file.tables)
    dimacs = Dimacs(export_rules(rules.program, "dimacs"))
    smtlib = Smtlib(export_rules(rules.program, "smtlib"))
    assert dimacs.count() == len(file.accepted), file.describe()
    pairs = [(x, y) for x in file.valid_xs for y in file.all_ys()]
    for x, y in file.rng().sample(pairs, min(len(pairs), 40)):
        expected = bool(rules.check(x, y or None))
        assert dimacs.accepts(x | y) == expected, file.describe(x=x, y=y)
        assert smtlib.accepts(x | y) == expected, file.describe(x=x, y=y)


@pytest.mark.parametrize(
    "condition",
    [
        "a // b == -2",
        "a % b == -1",
        "a % 3 == 2 or a // -2 == 1",
        "a / b > r",
        "not (r / b <= 0.5)",
        "floor(r) == a or ceil(r) == b",
        "r % 0.75 < 0.3 and r // 0.5 != a",
        "a * r >= b * b - 0.1",
        "(if a > b then r else a) < 0.25",
        "abs(r) + max(a, b) + count(a > 0, r > 0) == 3.5",
        "default(r, 7) > a or r is missing",
    ],
)
def test_arithmetic_means_in_smtlib_what_it_does_at_run_time(condition):
    text = f"input a: int in -3.. input b: int input r: optional real in ..2 rule c: {condition}"
    rules, smtlib = reqlang.loads(text), Smtlib(export(text, "smtlib"))
    reals = [None, *map(Fraction, ["-1.5", "0", "0.1", "1.5", "2.5"])]
    pairs = every_pair({"a": [-4, -3, 0, 1, 3], "b": [-2, 0, 2], "r": reals})
    expected = [bool(rules.check(pair)) for pair in pairs]
    assert [smtlib.accepts(pair) for pair in pairs] == expected
    assert set(expected) == {True, False}


def test_dates_and_assumptions_in_smtlib():
    text = export("input d: optional date assume late: d > 2024-02-28", "smtlib")
    days = [datetime.date(2024, 2, 28), datetime.date(2024, 2, 29), None]
    assert [Smtlib(text).accepts({"d": day}) for day in days] == [False, True, True]
    assert "1 is 0001-01-01" in text


def test_sequences_state_their_limit_and_keep_their_count():
    text = """input s: optional seq of {a, b, c}  input `s[0]`: optional set of {p, q}
    output t: seq of bool  rule r: len(t) > 0 implies t[0] iff a in s or p in `s[0]`"""
    rules = reqlang.loads(text)

    def up_to_two(items):
        return [[*each] for size in range(3) for each in itertools.product(items, repeat=size)]

    sets = [None, *map(frozenset, ["", "p", "q", "pq"])]
    pairs = every_pair(
        {"s": [None, *up_to_two("abc")], "s[0]": sets, "t": up_to_two([False, True])}
    )
    expected = [bool(rules.check(pair, pair["t"])) for pair in pairs]
    for dialect, reader in [("smtlib", Smtlib), ("dimacs", Dimacs)]:
        written = export(text, dialect, max_length=2)
        assert "Limit: s has at most 2 items" in written
        assert list(map(reader(written).accepts, pairs)) == expected
    assert Dimacs(written).count() == sum(expected)


def test_text_that_is_only_compared_is_listed():
    written = export('input t: text output ok: bool rule r: ok iff t == "x"', "dimacs")
    assert "Limit: t takes only the values listed" in written
    pairs = every_pair({"t": ["x", "a"], "ok": [True, False]})
    assert list(map(Dimacs(written).accepts, pairs)) == [True, False, False, True]


@pytest.mark.parametrize(
    "text",
    [
        "output y: set of {c, a, b, d} rule p: c in y and b in y implies a in y rule q: a not in y",
        "output c, a, b, d: bool rule p: not c or not b or a rule q: not a",
    ],
)
def test_plain_clauses_stay_plain_over_variables_in_declared_order(text):
    dimacs = Dimacs(export(text, "dimacs"))
    assert (dimacs.size, dimacs.cnf.clauses) == (4, [[-1, -3, 2], [-2]])
    assert [(digits, name[0]) for digits, name, _ in dimacs.legend] == [
        ([number], name) for number, name in enumerate("cabd", 1)
    ]


@pytest.mark.parametrize(("condition", "count"), [("true", 2), ("false", 0), ("a and not a", 0)])
def test_constant_rules(condition, count):
    text = f"output a: bool rule r: {condition}"
    assert Dimacs(export(text, "dimacs")).count() == count
    assert Smtlib(export(text, "smtlib")).accepts({"a": True}) == bool(count)


@pytest.mark.parametrize("seed", seeds(8))
def test_export_then_import_keeps_the_feasible_sets(seed, tmp_path):
    rng, labels = random.Random(seed), [f"y_{k}" for k in range(6)]

    def some(count):
        return [f"{label} {rng.choice(['in', 'not in'])} y" for label in rng.sample(labels, count)]

    text = f"""output y: set of {{{", ".join(labels)}}}
    rule plain: {" or ".join(some(3))}
    rule few: count({", ".join(some(5))}) {rng.choice(["<=", "==", ">"])} 2
    rule nested: {" iff ".join(some(2))} or {" and ".join(some(2))}"""
    (tmp_path / "rules.cnf").write_text(export(text, "dimacs"))
    back = reqlang.loads(import_rules(tmp_path / "rules.cnf")).feasible(None)
    assert Counter(y & set(labels) for y in back) == Counter(reqlang.loads(text).feasible(None))


def test_no_name_breaks_out_of_a_comment():
    name = "`x\n(assert false)\r0\u2028|\x1b`"
    text = rf'output {name}: set of {{"a\n0\n(assert false)"}} rule {name}: len({name}) == 1'
    dimacs, smtlib = export(text, "dimacs"), export(text, "smtlib")
    assert (dimacs + smtlib).replace("\n", "").isprintable()
    assert Dimacs(dimacs).cnf.clauses == [[1]]
    assert Smtlib(smtlib).solver.check() == z3.sat


def test_shared_parts_are_written_once():
    lets = " ".join(f"let f{n + 1} = abs(f{n} - {n}) " for n in range(40))
    text = f"input f0: real {lets} rule r: f40 > 1"
    written = export(text, "smtlib")
    assert len(written) < 20_000
    rules, smtlib = reqlang.loads(text), Smtlib(written)
    assert [smtlib.accepts({"f0": x}) for x in (780, 900)] == [False, True]
    assert [bool(rules.check({"f0": x})) for x in (780, 900)] == [False, True]


@pytest.mark.parametrize(
    ("text", "dialects", "cause"),
    [
        (
            "input a: int in 0..99 input x: real rule fine: a > 3 rule cost: x > 1",
            ["dimacs"],
            "rule cost: x has too many values",
        ),
        ("input x: int assume small: x < 1", ["dimacs"], "assumption small: x has too many"),
        ("input x: date output y: bool rule r: y", ["dimacs"], "the declarations: x has too many"),
        (
            'input t: text rule fine: t != "a" rule kind: contains(lower(t), "b")',
            ["smtlib"],
            "rule kind cannot be exported: it looks inside text",
        ),
        *(
            (
                f'input s, t: text rule fine: t != "a" and s != t rule kind: {test}',
                ["dimacs"],
                "rule kind: it looks inside text",
            )
            for test in ("len(t) < 3", 'contains(s, "b")', 'lower(t) == "b"', "s < t")
        ),
        (
            "input t: seq of text rule kind: forall w in t: len(w) < 3",
            ["dimacs"],
            "rule kind: it looks inside text",
        ),
        (
            "input s, t: seq[2] of real rule close: euclidean(s, t) < 1",
            ["dimacs", "smtlib"],
            "rule close cannot be exported: `euclidean`",
        ),
    ],
)
def test_what_a_format_cannot_hold_is_refused_by_name(text, dialects, cause):
    for dialect in dialects:
        with pytest.raises(reqlang.UnsupportedError, match=cause):
            export(text, dialect)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("id,cost\na,1\nb,5\nc,2\n")
    (tmp_path / "a.req").write_text(
        "table t {id: text, cost: int} output s: seq of row of t rule r: forall i in s: i.cost < 3"
    )
    (tmp_path / "b.req").write_text("output x: real rule r: x > 1")
    line = "export a.req --to dimacs --table t=t.csv --max-length 2"
    done = CliRunner().invoke(main, line.split())
    assert (done.exit_code, Dimacs(done.stdout).count()) == (0, 1 + 2 + 4)
    done = CliRunner().invoke(main, ["export", "b.req", "--to", "dimacs"])
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith("error: DIMACS cannot hold rule r")


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("seq of {a, b}", 1 + 2 + 4 + 8),
        ("seq[1..3] of {a, b}", 2 + 4 + 8),
        ("seq[2..] of {a, b, c}", 9 + 27),
        ("optional seq[2..3] of bool", 1 + 4 + 8),
        ("optional set of {a, b}", 1 + 4),
        ("{p: optional bool, q: optional seq[1..2] of bool}", 3 * 7),
        ("optional {p: bool, q: {a, b, c}}", 1 + 6),
        ("seq[1..2] of {p: optional bool}", 3 + 9),
        ("seq[0..2] of seq[0..1] of bool", 1 + 3 + 9),
    ],
)
def test_dimacs_has_one_model_for_each_value(kind, values):
    assert Dimacs(export(f"input v: {kind}", "dimacs", max_length=3)).count() == values
