"""Messages that hold values, and what a failure says of its item and its sums."""

import pytest

import reqlang
from reqlang_grammar import Source, parse, unparse

SHARES = """
    input total: int
    input names: seq of text
    output share: seq of int
    let due = total - 1
    rule adds_up f"{{Shares}} of {names[0]} must be {due}, not {sum(share)}\\u0021":
        sum(share) == due
    rule small: forall i in indices(share) where i > 0: share[i] <= 5
    rule named f'{count(n in {"a", "b"} for n in names)} known': forall n in names: n != "z"
"""
X = {"total": 10, "names": ["a", "z"]}


def test_a_message_holds_values_and_a_failure_names_its_item_and_both_sides():
    lines = str(reqlang.loads(SHARES).check(X, [7, 2, 6])).splitlines()
    assert lines[1].endswith("(sum(share) = 15 and due = 9): {Shares} of a must be 9, not 15!")
    assert lines[2].endswith("(at share[2], share[i] = 6)")
    assert lines[3].endswith('(at names[1], n = "z"): 1 known')


def test_a_report_says_the_same():
    report = reqlang.loads(SHARES).validate([X | {"share": [7, 2, 6]}])
    said = "sum(share) = 15 and due = 9: {Shares} of a must be 9, not 15!"
    assert report.rules["adds_up"].examples[0].cause == said
    assert said in str(report)
    assert "at share[2]" in report.to_html()


def test_a_template_prints_as_it_was_written():
    tree = parse(Source("r.req", SHARES))
    assert parse(Source("r.req", unparse(tree))) == tree


def test_a_rule_may_still_be_named_f():
    rules = reqlang.loads('input f: int  rule f"{f} is plain": f > 0')
    assert str(rules.check({"f": 0})).endswith("{f} is plain")


@pytest.mark.parametrize(
    ("message", "cause", "column"),
    [
        ('f"a {n"', "this `{` has no partner", 26),
        ('f"a } b"', "this `}` has no partner", 26),
        ('f"{m}"', "`m`", 25),
        ('f"{n +}"', "expected", 28),
        ('f "{n}"', "touches no message", 22),
    ],
)
def test_a_mistake_in_a_message_has_its_place(message, cause, column):
    with pytest.raises(reqlang.RuleError, match=cause) as error:
        reqlang.loads(f"input n: int  rule r {message}: n > 0")
    assert error.value.column == column


@pytest.mark.parametrize(
    ("condition", "hint"),
    [
        ("t.hour > 3", "write `hour(t)`"),
        ("products[sku].price > 1", "`exists r in products: r.key == sku and …`"),
        ("stock[sku].price > 1", "`exists r in stock: r.key == sku and …`"),
    ],
)
def test_a_habit_from_python_gets_a_hint(condition, hint):
    start = """
        input t: timestamp  input sku: text
        input products: table {sku: text, price: real}  table stock {sku: text, price: real}
    """
    with pytest.raises(reqlang.RuleError) as caught:
        reqlang.loads(f"{start} rule r: {condition}", tables={"stock": [{"sku": "a", "price": 1}]})
    assert hint in str(caught.value)
