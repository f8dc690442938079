import subprocess
import sys
from fractions import Fraction

import pytest

from reqlang_grammar import (
    MAX_BYTES,
    MAX_RULES,
    SyntaxFault,
    allow_depth,
    children,
    decode,
    unparse,
)
from reqlang_grammar.lexer import check_counts
from tests.support.syntax import expression, refusal, statements

TOO_DEEP = "this is nested deeper than the limit of 200 levels"
NESTINGS = [
    ("(", ")"),
    ("not ", ""),
    ("not (", ")"),
    ("-", ""),
    ("abs(", ")"),
    ("{", "}"),
    ("s[", "]"),
    ("", "[0]"),
    ("", ".a"),
    ("", " * a"),
    ("a ** ", ""),
    ("a implies ", ""),
    ("forall x in s: ", ""),
    ("if a then b else ", ""),
    ("if a then (", ")"),
    ("a or b and (", ")"),
]


@pytest.mark.parametrize(("before", "after"), NESTINGS)
def test_two_hundred_levels_and_no_more(before, after):
    node = expression(before * 200 + "a" + after * 200)
    assert expression(unparse(node)) == node
    assert refusal("rule r: " + before * 201 + "a" + after * 201)[1] == TOO_DEEP


@pytest.mark.parametrize("before", ["(", "not ", "-", "a implies ", "if a then b else "])
def test_endless_nesting_is_stopped_near_its_start(before):
    with pytest.raises(SyntaxFault, match=TOO_DEEP) as caught:
        expression(before * 500_000)
    assert caught.value.diagnostic.span.end < 100_000


def test_types_have_the_same_limit():
    assert len(statements("input a: " + "set of " * 200 + "int")) == 1
    assert refusal("input a: " + "set of " * 201 + "int")[1] == TOO_DEEP


def test_the_tallest_tree_can_be_walked_in_a_new_process():
    code = """if True:
        from reqlang_grammar import *
        level = "forall x in s where p: a iff a implies a or a and not a < a..a + a * -a ** f("
        node = parse_expression(Source("deep", level * 200 + "a" + ").a" * 200))
        print(parse_expression(Source("again", unparse(node))) == node)
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "True"


def test_allowing_a_depth_never_lowers_the_limit():
    allow_depth(300)
    limit = sys.getrecursionlimit()
    allow_depth(1)
    assert sys.getrecursionlimit() == limit > 300 * 12


@pytest.mark.parametrize("sign", ["or", "and", "+", "-", "<"])
def test_chains_stay_flat(sign):
    assert len(children(expression(f" {sign} ".join(["(a)"] * 5000)))) == 5000


@pytest.mark.parametrize("text", ["9" * 400, "1e399", "1e-400", "0." + "1" * 400, "1e" + "0" * 999])
def test_numbers_of_four_hundred_digits(text):
    node = expression(text)
    assert node.value == Fraction(text)
    assert expression(unparse(node)) == node


@pytest.mark.parametrize(
    "text",
    ["9" * 401, "9" * 9999, "1e400", "1e-401", "1e999999999", "0e999999999", "1e-" + "9" * 9999],
    ids=lambda text: f"{text[:12]}-{len(text)}",
)
def test_longer_numbers_are_refused(text):
    message = "this number is longer than the limit of 400 digits"
    assert refusal(f"let a = {text}") == (text, message, None)


def test_ten_megabytes_and_no_more():
    full = "#" * MAX_BYTES
    assert statements(decode(full.encode(), "full.req").text) == ()
    assert refusal(full[1:] + "é")[1] == "the file is larger than the limit of 10 MB"
    with pytest.raises(SyntaxFault, match="limit of 10 MB"):
        decode(full.encode() + b"#", "over.req")


def test_too_many_rules_are_refused_at_the_first_one_over():
    with pytest.raises(SyntaxFault, match="more than the limit of 100,000 rules") as caught:
        statements('rule `r` # Why.\n "m": a\n' + "rule r: a\n" * (MAX_RULES + 5))
    assert caught.value.source.position(caught.value.diagnostic.span.start) == (MAX_RULES + 2, 1)


def test_only_real_rules_are_counted():
    decoys = "# rule a: b\nlet `rule a:` = 'rule a:' let x = overrule input rule: int "
    check_counts(decoys + "rule rule: rule " * MAX_RULES)
    assert "100,000 rules" in refusal(decoys + "rule rule: rule " * (MAX_RULES + 1))[1]
