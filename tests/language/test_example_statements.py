"""Examples are checked at load, and `Verifier.test` runs them."""

import pickle

import pytest

import reqlang

LOAN = """
input age: int in 0..120
input history: {good, poor}
input income: optional real
output decision: {deny, review, approve}
assume born: age > 0
rule adult "Too young": decision != deny implies age >= 18
rule careful: history == poor implies decision != approve
rule earns: decision == approve implies income > 0
warn old: age < 80
dataset rule size: len(rows) > 5
example typical: {age: 40, history: good, income: 1.5, decision: approve} passes
"""
ORDER = """
zone "Europe/Paris"
input items: table {id: text, price: decimal(2)}
input order: {at: timestamp, day: date, wait: duration, to: {city: text, zip: optional int}}
input tags: set of {a, b}
input pair: seq[2] of bool
output pick: row of items
rule cheap: pick.price < 10
rule soon: order.wait <= minutes(90) and hour(order.at) == 9 and order.day == date(order.at)
rule placed: order.to.city == "Lyon" and default(order.to.zip, 1) == 1
rule tagged: a in tags and pair[0]
example typical: {
    items: [{id: "x", price: 9.99}, {id: "y z", price: 10}],
    order: {
        at: 2024-05-15T07:00:00Z, day: 2024-05-15, wait: hours(1.5), to: {city: "Lyon", zip: 1},
    },
    tags: [a], pair: [true, false], pick: x,
} passes
"""


def outcome(rules, example):
    return reqlang.loads(f"{rules}example e: {example}").test().examples[-1]


@pytest.mark.parametrize(
    ("rules", "example"),
    [
        (LOAN, "typical with {age: 17} breaks adult"),
        (LOAN, "typical with {age: 17, history: poor} breaks careful, adult"),
        (LOAN, "typical with {income: missing} breaks earns"),
        (LOAN, "typical with {age: 0} breaks born"),
        (LOAN, "typical with {age: 80} breaks old"),
        (LOAN, "typical with {history: poor} allows {review, deny}"),
        (LOAN, "{age: 0, history: good} allows {}"),
        (LOAN, "later with {} breaks adult  example later: typical with {age: 1} breaks adult"),
        (ORDER, "typical with {order: {to: {zip: missing}}} passes"),
        (ORDER, "typical with {order: {to: {zip: 2}}} breaks placed"),
        (ORDER, "typical with {order: {at: 2024-05-15T09:59:59}} passes"),
        (ORDER, "typical with {order: {wait: seconds(5400.000001)}} breaks soon"),
        (ORDER, 'typical with {tags: [], pick: "y z"} breaks tagged, cheap'),
        (ORDER, 'typical with {items: [{id: "q", price: 1}, {id: "r", price: 11}]} allows {q}'),
        ("input n: int output y: int in 1..3 rule r: y <= n\n", "{n: 2} allows {1, 2}"),
        ("input n: int output y: bool rule r: y implies n > 2\n", "{n: 2} allows {false}"),
        ("input n: int rule e: n > 0\n", "{n: -1} breaks e"),
        ("output s: ranking[2] of {a, b}\n", "{s: [a, a]} breaks `all_different(s)`"),
    ],
)
def test_a_true_example_passes(rules, example):
    results = reqlang.loads(f"{rules}example e: {example}").test()
    assert results, str(results)


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ("{age: 17} passes", "to pass, but it breaks `adult`\nRule `adult` is broken: Too young"),
        ("{} breaks adult", "but it passes\nRule `adult` is not broken (age = 40, decision = app"),
        (
            "{age: 1, history: poor} breaks adult",
            "but it breaks `adult`, `careful`\nRule `careful`",
        ),
        ("{age: 79} breaks old", "Warning `old` is not broken (age = 79)"),
        ("{age: 0} breaks adult", "but it breaks `born`\n`born`: the assumption does not hold"),
        ("{} allows {deny}", "allows {deny, review, approve}\nno rule forbids decision = review"),
        ("{age: 9} allows {deny, review}", "with decision = review: Rule `adult` is broken"),
    ],
)
def test_a_false_example_says_what_happened(example, message):
    result = outcome(LOAN, f"typical with {example}")
    assert (result.name, result.line, result.passed) == ("e", 13, False)
    assert message in result.message


@pytest.mark.parametrize(
    ("rules", "example", "message"),
    [
        (LOAN, "typical with {^agee: 1} passes", "did you mean `age`?"),
        (LOAN, 'typical with {age: ^"1"} passes', "expected an int"),
        (LOAN, "typical with {age: ^1.5} passes", "expected a whole number, got 1.5"),
        (LOAN, "typical with {age: ^121} passes", "in 0..120"),
        (LOAN, "typical with {age: ^[1]} passes", "expected an int"),
        (LOAN, "typical with {age: ^missing} passes", "`age` is not optional"),
        (LOAN, "typical with {history: ^pooor} passes", 'did you mean "poor"'),
        (LOAN, "typical with {age: 1, ^age: 2} passes", "given twice"),
        (LOAN, "typical with {} breaks ^adul", "did you mean `adult`?"),
        (LOAN, "typical with {} breaks adult, ^adult", "listed twice"),
        (LOAN, "typical with {} breaks born, ^adult", "no rule is evaluated"),
        (LOAN, "typical with {} breaks ^size", "an example is one row"),
        (LOAN, "typical with {} allows {^aprove}", 'did you mean "approve"'),
        (LOAN, "^typcal with {} passes", "did you mean `typical`?"),
        (LOAN, "^e with {} passes", "builds on itself"),
        (LOAN, "^{age: 1} passes", "no value for `history`, `decision`"),
        (LOAN, "typical with {} passes example ^e: typical with {} passes", "declared twice"),
        (ORDER, "typical with {order: {to: {^citi: 1}}} passes", "`order.to` has no field"),
        (ORDER, "typical with {order: {to: {city: ^Lyon}}} passes", "written in quotes"),
        (ORDER, 'typical with {order: {day: ^"2024-05-15"}} passes', "without quotes"),
        (ORDER, "typical with {order: {at: ^2024-03-31T02:30:00}} passes", "does not exist"),
        (ORDER, "typical with {order: {wait: ^hour(1)}} passes", "did you mean `hours`?"),
        (ORDER, "typical with {order: {wait: ^days(1e30)}} passes", "too long"),
        (ORDER, "typical with {pair: ^[true]} passes", "expected 2 items"),
        (ORDER, "typical with {pair: [true, ^1]} passes", "expected a bool"),
        (ORDER, "typical with {tags: ^a} passes", "write it as `[…]`"),
        (ORDER, "typical with {pick: ^w} passes", "a key of the table `items`"),
        (ORDER, "typical with {} allows {x, ^w}", "a key of the table `items`"),
        (ORDER, 'typical with {items: [{id: "x", price: ^0.001}]} passes', "2 decimal places"),
        (
            ORDER,
            'typical with {items: [{id: "x", price: 1}, {id: ^"x", price: 1}]} passes',
            "row 0",
        ),
    ],
)
def test_an_error_is_at_the_exact_value(rules, example, message):
    line = f"example e: {example}"
    with pytest.raises(reqlang.RuleError) as caught:
        reqlang.loads(rules + line.replace("^", ""))
    assert (caught.value.line, caught.value.column) == (rules.count("\n") + 1, line.index("^") + 1)
    assert message in str(caught.value)


@pytest.mark.parametrize("outputs", ["output y: real", "output y, z: bool", "input y: bool"])
def test_allows_needs_one_label(outputs):
    with pytest.raises(reqlang.RuleError, match="only output is one label"):
        reqlang.loads(f"{outputs}  example e: {{}} allows {{}}")


def test_a_row_that_a_table_lacks_fails_the_example_but_not_the_load():
    text = "table t {id: text}  output y: row of t  example e: {y: b} passes"
    assert reqlang.loads(text, tables={"t": {"id": ["a", "b"]}}).test()
    [result] = reqlang.loads(text, tables={"t": {"id": ["a"]}}).test().examples
    assert (result.passed, result.message) == (False, 'expected a key of the table `t`, got "b"')


def test_only_a_rule_that_is_named_and_broken_counts_as_tested():
    rules = reqlang.loads(
        LOAN + "example e: typical with {age: 1, history: poor} breaks adult, earns"
    )
    for each in (rules, pickle.loads(pickle.dumps(rules))):
        assert each.test().unbroken == ("born", "careful", "earns", "old")


def suggested(text, **options):
    results = reqlang.loads(text).test(suggest=True, **options)
    pasted = "\n".join([text, *(each.text for each in results.suggestions)])
    assert reqlang.loads(pasted).test()
    return {each.rule: (each.exists, each.text) for each in results.suggestions}


def test_suggestions_change_few_values():
    assert [text for _, text in suggested(LOAN).values()] == [
        "example breaks_born: typical with {age: 0} breaks born",
        "example breaks_adult: typical with {age: 17} breaks adult",
        "example breaks_careful: typical with {history: poor} breaks careful",
        "example breaks_earns: typical with {income: 0} breaks earns",
        "example breaks_old: typical with {age: 80} breaks old",
    ]
    in_utc = ORDER.replace('zone "Europe/Paris"', "").replace("T07:", "T09:")  # Quicker to solve.
    assert all(exists for exists, _ in suggested(in_utc).values())


@pytest.mark.parametrize("expectation", ["passes", "breaks old"])
def test_a_warning_counts_only_where_it_is_named(expectation):
    assert outcome(LOAN, f"typical with {{age: 90}} {expectation}").passed


def test_a_rule_that_cannot_be_broken_alone_says_why():
    found = suggested("input n: int  rule a: n > 0  rule b: n > 5  rule c: n == n  warn w: n > 9")
    assert found["a"] == (False, "# No case breaks `a` alone: it follows from `b`")
    assert found["c"] == (False, "# No case breaks `c` alone: it always holds")
    assert found["b"] == (True, "example breaks_b: {n: 5} breaks b, w")


def test_a_case_beyond_the_length_is_never_said_not_to_exist():
    text = "input s: seq of int in 0..1  rule few: sum(n for n in s) < 6"
    assert suggested(text)["few"][0] is not False
    assert suggested(text, max_length=6)["few"][0] is True
