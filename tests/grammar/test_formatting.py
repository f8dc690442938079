import random
import re
from pathlib import Path

import pytest

from reqlang_grammar import MAX_NESTING, Source, SyntaxFault, format_source, formatting, unparse
from reqlang_grammar.lexer import scan
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.syntax import real_rule_texts, statements
from tests.support.trees import RandomTrees


def formatted(text):
    return format_source(Source("test.req", text))


def words(text):
    return [token.text for token in scan(text) if token.text != ","]


def assert_kept(text):
    result = formatted(text)
    assert statements(result) == statements(text)
    assert words(result) == words(text)
    assert formatted(result) == result
    assert owners(result) == owners(text)
    return result


def owners(text):
    """Each numbered comment, with the statement that holds it, ends beside it or comes next."""
    spans = [statement.span for statement in statements(text)]
    return [
        (
            found[0],
            sum(
                "\n" in text[end : found.start()] or after < found.start()
                for (_, end), after in zip(
                    spans, [*(s for s, _ in spans[1:]), len(text)], strict=False
                )
            ),
        )
        for found in re.finditer(r"# note \d+", text)
    ]


def scrambled(text, rng, comments):
    tokens, pieces = list(scan(text)), []
    for at, token in enumerate(tokens):
        if at and tokens[at - 1].text == "f" and tokens[at - 1].span.end == token.span.start:
            pieces.append(token.text)
            continue
        pieces.append(rng.choice([" ", " ", " ", "\t ", "\n", "\n\n\n", "     "]))
        while rng.random() < comments:
            pieces.append(f'# note {len(pieces)} "( ' + rng.choice(["\n", "\n\n", "\n   "]))
        pieces.append(token.text)
    return "".join(pieces)


def test_random_trees_keep_their_tokens_and_comments(monkeypatch):
    for seed in seeds(80):
        trees = RandomTrees(seed)
        monkeypatch.setattr("reqlang_grammar.page.WIDTH", trees.rng.choice([20, 50, 100]))
        comments = trees.rng.choice([0, 0.03, 0.3])
        assert_kept(scrambled(unparse(trees.file()), trees.rng, comments))


def test_real_files_keep_their_tokens_and_comments():
    rng = random.Random(0)
    for text in real_rule_texts():
        assert_kept(text)
        assert_kept(scrambled(text, rng, 0.05))


def test_well_typed_files_keep_their_tokens_and_comments():
    for seed in seeds(4):
        rng = random.Random(seed)
        assert_kept(scrambled(generate(seed, rng.choice(list(SHAPES))).text, rng, 0.02))


def test_layout_alone_never_matters():
    for seed in seeds(25):
        text = unparse(RandomTrees(seed).file())
        assert formatted("\n".join(t.text for t in scan(text))) == formatted(text)


TIDY = Path(__file__).with_name("tidy.req").read_text(encoding="utf-8")


def test_a_tidy_file_stays_as_it_is():
    assert assert_kept(TIDY) == TIDY
    assert max(map(len, TIDY.splitlines())) <= 100


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("\n\n  # only  \n\n", "# only\n"),
        ("rule a:x rule b:y#c", "rule a: x\nrule b: y  #c\n"),
        ("let a=1\n\n\n\n  # b\n\n\nlet b( )=2", "let a = 1\n\n# b\n\nlet b() = 2\n"),
        ("rule a: # why\n x", "rule a:  # why\n    x\n"),
        ("rule a: x and # why\n y", "rule a:\n    x  # why\n    and y\n"),
        ("rule a: x\n and # why\n y", "rule a:\n    x\n    # why\n    and y\n"),
        ("type A = {a # one\n, b}", "type A = {\n    a,  # one\n    b\n}\n"),
        ("type A = {a, b,}", "type A = {\n    a,\n    b,\n}\n"),
        ("input a: real in - 0 .. 1_0.50", "input a: real in -0..1_0.50\n"),
        ("let a = 1. .. 2 . b", "let a = 1. ..2 .b\n"),
        (
            "rule a f'{ x+1 }': a and forall i in s: i",
            "rule a f'{ x+1 }': a and forall i in s: i\n",
        ),
    ],
)
def test_small_files(text, expected):
    assert assert_kept(text) == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(", ")"),
        ("f(a, ", ")"),
        ("not ", ""),
        ("if a then b else ", ""),
        ("a implies ", ""),
        ("sum(i for i in ", ")"),
        ("(a or b and c < d + e * -", ")"),
    ],
)
def test_the_deepest_files(before, after):
    depth = MAX_NESTING - 2
    text = f"rule deep: {before * depth}x{after * depth}"
    result = formatted(text)
    assert words(result) == words(text)
    assert len(result) < 100 * len(words(text))


@pytest.mark.parametrize("wrong", ["rule a: y  # c\n", "rule a: x\n", "rule a:  # c\n"])
def test_a_result_that_says_something_else_is_refused(monkeypatch, wrong):
    monkeypatch.setattr(formatting.Page, "text", lambda _: wrong)
    with pytest.raises(SyntaxFault) as caught:
        formatted("rule a: x # c")
    assert "cannot be formatted" in caught.value.diagnostic.message
