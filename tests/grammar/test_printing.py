from fractions import Fraction

import pytest

from reqlang_grammar import Source, SyntaxFault, parse, render, tree, unparse
from tests.support.syntax import expression, statements
from tests.support.trees import RandomTrees


def test_random_expressions_round_trip():
    for seed in range(2000):
        node = RandomTrees(seed).expression()
        assert expression(unparse(node)) == node


def test_random_files_round_trip():
    for seed in range(1000):
        file = RandomTrees(seed).file()
        assert statements(unparse(file)) == file.statements


def test_a_damaged_file_parses_or_gets_a_plain_error():
    debris = [*"()[]{}:,.=-\"'`\\;\n\0\x1b≤“", " if ", " in ", " not ", " rule ", "//", "..", ""]
    refused = 0
    for seed in range(2000):
        trees = RandomTrees(seed)
        text = unparse(trees.file())
        cut = trees.rng.randrange(len(text))
        text = (
            text[:cut] + trees.rng.choice(debris) + text[cut + trees.rng.choice([0, 1, 5, 999]) :]
        )
        try:
            statements(text)
        except SyntaxFault as fault:
            refused += 1
            shown = render(fault.source, fault.diagnostic)
            start, end = fault.diagnostic.span
            assert 0 <= start <= end <= len(text)
            assert shown.replace("\n", "").isprintable()
            assert not any(word in shown for word in ("NAME", "NUMBER", "STRING", "$END", "ANON"))
    assert refused > 1000


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - c) * -d ** 2",
        "(a implies b) implies c implies d",
        "if a then (if b then c) else if d then e",
        "count(t == 0.25 for t in 0..9 where t is not missing) <= 3.0",
    ],
)
def test_tidy_text_is_printed_as_written(text):
    assert unparse(expression(text)) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(-2, "(-2) ** 2"), (Fraction(-1, 8), "(-0.125) ** 2"), (Fraction(1, 3), "(1 / 3) ** 2")],
)
def test_numbers_that_no_literal_gives_keep_their_meaning(value, text):
    assert unparse(tree.Arithmetic("**", tree.Number(value), tree.Number(2))) == text


@pytest.mark.parametrize(
    "text",
    [
        "repair a, b.c.d",
        "repair `a b` by changed",
        "repair weight weight 2",
        "repair s by squared weight 1 / v[i] for i",
        "output d: seq of decimal(2) in 0..",
    ],
)
def test_repairs_and_decimals_print_as_written(text):
    assert unparse(parse(Source("rules", text))) == text + "\n"
