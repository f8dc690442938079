"""Random rule files mean the same with their tables as inputs, and with their names in records."""

import re

import pytest

import reqlang
from tests.support.generator.declarations import SHAPES, TITLES
from tests.support.generator.files import generate, seeds
from tests.support.tally import compared

# No key is known at load, so each stands in quotes.
QUOTED = r"""'[^'\n]*'|"[^"\n]*"|"""
BARE_KEY = re.compile(QUOTED + r"`(Big Fish|7)`|\b(" + "|".join(TITLES[:2] + TITLES[3:5]) + r")\b")
# For the same reason, a key cannot stand in for a row everywhere.
NEEDS_A_ROW = re.compile("has no order against text|where a row of a table is needed")
NAME = r"(`[^`]*`|\w+)"


def with_input_tables(file):
    text = re.sub(r"^table (\w+) ", r"input \1: table ", file.text, flags=re.M)
    return BARE_KEY.sub(lambda m: f'"{key}"' if (key := m[1] or m[2]) else m[0], text)


def in_records(file):
    text, records = file.text, ""
    for role, record in (("input", "the_x"), ("output", "the_y")):
        declaration = re.compile(rf"^{role} {NAME}: (.*?)(  # A note\.)?$", re.M)
        fields = ", ".join(f"{name}: {kind}" for name, kind, _ in declaration.findall(text))
        text = declaration.sub(rf"let \1 = {record}.\1", text)
        records += f"{role} {record}: {{{fields}}}\n" * bool(fields)
    # A `let` named `count` would hide the function.
    return re.sub(r"^table .*|(?<![^.]\.)\b(count)\b(?!\()", _renamed, text, flags=re.M) + records


def _renamed(match):
    return "tally" if match[1] else match[0]


def same_checks(rules, static, file, xs, ys):
    expected = [static.check(x, y) for x, y in zip(file.xs, file.ys, strict=True)]
    for x, y, theirs in zip(xs, ys, expected, strict=True):
        ours = rules.check(x, y)
        assert (bool(ours), ours.violated) == (bool(theirs), theirs.violated), file.describe(
            x=x, y=y
        )
        assert ours.unknown == theirs.unknown
        assert str(ours)
    assert rules.check_batch(xs, ys).tolist() == list(map(bool, expected)), file.text
    compared("records and input tables", file.text, file.xs)


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_tables_as_inputs(shape, seed):
    file = generate(seed, shape)
    static = reqlang.loads(file.text, tables=file.tables)
    try:
        rules = reqlang.loads(with_input_tables(file))
    except reqlang.RuleError as error:
        if NEEDS_A_ROW.search(str(error)):
            pytest.skip("the file uses a key as a row")
        raise
    xs = [x | file.tables for x in file.xs]
    same_checks(rules, static, file, xs, file.ys)
    for x, y in list(zip(xs, file.ys, strict=True))[: 3 * ("row of films" in file.text)]:
        if file.outputs and all(output.kind.tag != "real" for output in file.outputs):
            ours, theirs = (own.verify(x, y, on_reject="mark") for own in (rules, static))
            assert (ours.y, ours.reason) == (theirs.y, theirs.reason), file.describe(x=x, y=y)


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_names_in_records(shape, seed):
    file = generate(seed, shape)
    static, rules = (
        reqlang.loads(text, tables=file.tables) for text in (file.text, in_records(file))
    )
    same_checks(rules, static, file, [{"the_x": x} for x in file.xs], file.ys)
