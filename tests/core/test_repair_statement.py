"""What may change in a repair, what is filled in, and how the result says so."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import reqlang
from reqlang import DataError, RuleError

INVOICE = """
output lines: seq of decimal(2) in 0..
output total: decimal(2) in 0..100
rule adds_up: total == sum(lines)
rule few: len(lines) <= 3
repair total
"""
LINES = [10.10, 20.20, 5.05]


def both_ways(rules, x, y, **options):
    """One call's result, which a batch must agree with."""
    result = rules.verify(x, y, on_reject="mark", **options)
    options = {name: [v] if name == "scores" else v for name, v in options.items()}
    [row] = rules.verify_batch(x and [x], [y], on_reject="mark", **options)
    for name in ("y", "status", "reason", "conflict", "changed", "invalid"):
        assert getattr(row, name) == getattr(result, name)
    return result


@pytest.mark.parametrize("strategy", ["best", "minimum"])
@pytest.mark.parametrize("total", [30, 35.351, -4, None, float("nan")])
def test_only_what_is_named_changes(strategy, total):
    result = both_ways(
        reqlang.loads(INVOICE), None, {"lines": LINES, "total": total}, strategy=strategy
    )
    assert result.y == {"lines": LINES, "total": 35.35}
    assert result.changed == {"total": (total if total == total else None, 35.35)}
    assert pickle.loads(pickle.dumps(result)).changed == result.changed


def test_fixed_parts_that_leave_no_repair_name_the_conflict():
    rules = pickle.loads(pickle.dumps(reqlang.loads(INVOICE)))
    result = both_ways(rules, None, {"lines": [60, 70], "total": 3})
    assert (result.reason, result.conflict, result.changed) == ("no_candidate", ("adds_up",), {})
    assert "no repair keeps the parts that are fixed" in str(result)


@pytest.mark.parametrize("strategy", ["best", "minimum"])
@pytest.mark.parametrize("line", [-1, 1.005])
def test_a_fixed_number_outside_its_type_is_never_returned(line, strategy):
    y = {"lines": [line, 1.995], "total": 3}
    result = both_ways(reqlang.loads(INVOICE), None, y, strategy=strategy)
    assert (result.reason, list(result.invalid)) == ("no_candidate", ["lines"])


@pytest.mark.parametrize(
    "y", [{}, {"total": 3}, {"lines": [1, None], "total": 3}, {"lines": [1], "total": "x"}]
)
def test_only_numbers_that_may_change_may_be_missing(y):
    assert both_ways(reqlang.loads(INVOICE), None, y).reason == "invalid_output"


def test_gaps_are_free_and_as_near_to_zero_as_can_be():
    rules = reqlang.loads("output s: seq of real  rule r: sum(s) >= 10 and s[2] >= -5  repair s")
    result = both_ways(rules, None, [4, None, 2.5])
    assert (result.y, result.changed) == ([4, 3.5, 2.5], {"s[1]": (None, 3.5)})
    assert both_ways(rules, None, [40, None, 2.5]).y == [40, 0, 2.5]
    assert both_ways(rules, None, [None] * 3).reason == "invalid_output"


def test_a_frame_may_have_gaps():
    rules = reqlang.loads("output a, b: int  rule r: a + b == 9  repair a, b by changed")
    answers = rules.verify_batch(None, pd.DataFrame({"a": [1, np.nan, 4], "b": [np.nan, 2, 5]}))
    assert (answers.y["a"].tolist(), answers.y["b"].tolist()) == ([1, 7, 4], [8, 2, 5])


def test_candidates_and_a_fallback_must_keep_the_fixed_parts():
    rules, y = reqlang.loads(INVOICE), {"lines": [1, 2], "total": 4}
    other, right = {"lines": [2, 2], "total": 4}, {"lines": [1, 2], "total": 3}
    assert rules.verify(None, y, candidates=[other, right]).y == right
    assert rules.verify(None, y, candidates=[other], on_reject="mark").reason == "no_candidate"
    result = rules.verify(None, y, fallback=other)
    assert result.y == right
    assert "the fallback was ignored" in str(result)
    assert rules.verify(None, y, fallback=right).y == right


def test_questions_about_all_outputs_fix_nothing():
    rules = reqlang.loads("output a, b: int in 0..2  rule r: a + b == 3  repair a")
    assert (rules.count(None), rules.minimum(None)) == (2, {"a": 1, "b": 2})


@pytest.mark.parametrize("kind", ["real", "int in 0..9"])
@pytest.mark.parametrize(("weights", "found"), [([1, 0], "0"), ([1], "unknown")])
def test_a_bad_weight_rejects_only_a_repair(kind, weights, found):
    rules = reqlang.loads(f"""
        input w: seq of real  output s: seq of {kind}
        rule r: sum(s) == 4  repair s by squared weight w[i] for i
    """)
    result = both_ways(rules, {"w": weights}, [1, 1])
    assert result.reason == "invalid_input"
    assert result.invalid == {"s": f"its weight must be above 0, but at position 1 it is {found}"}
    assert both_ways(rules, {"w": weights}, [1, 3]).status == "kept"


OFFER = """
input cap: real
output action: {refund, credit, escalate}
output amount: real in 0..
rule small: action == refund implies amount <= cap
rule large: action == credit implies amount >= 2 * cap
rule none: action == escalate implies amount == 0
rule allowed: cap > 1 or action != refund
"""


@pytest.mark.parametrize("engine", ["auto", "z3"])
def test_scores_for_some_outputs_come_before_the_cost_of_others(engine):
    rules = reqlang.loads(OFFER, engine=engine)

    def verified(cap, amount, scores):
        return both_ways(rules, {"cap": cap}, {"amount": amount}, scores={"action": scores}).y

    assert verified(10, 19, [3, 2, 1]) == {"action": "refund", "amount": 10}
    assert verified(1, 0.5, [3, 2, 1]) == {"action": "credit", "amount": 2}
    assert verified(1, 0.5, [3, 2, 2]) == {"action": "escalate", "amount": 0}
    assert verified(1, 1.5, [3, 2, 2]) == {"action": "credit", "amount": 2}
    with pytest.raises(DataError, match="expected 3 numbers"):
        verified(1, 1, [1, 2])


def test_a_scored_output_that_is_fixed_keeps_its_value_or_its_argmax():
    rules, scores = reqlang.loads(OFFER + "repair amount"), {"action": [1, 3, 2]}
    assert both_ways(rules, {"cap": 5}, {"amount": 7}, scores=scores).y["amount"] == 10
    y = {"amount": 7, "action": "refund"}
    assert both_ways(rules, {"cap": 5}, y, scores=scores).y == {"action": "refund", "amount": 5}
    rules = reqlang.loads(OFFER + "repair action")
    assert both_ways(rules, {"cap": 5}, {"amount": 4}, scores=scores).y["action"] == "refund"
    flags = reqlang.loads("output a, b, c: bool  rule r: count(a, b, c) <= 2  repair b, c")
    best = {"a": True, "b": True, "c": False}
    assert flags.verify(None, scores=[1, 3, 2]).y == best
    assert flags.verify_batch(None, scores=[[1, 3, 2]])[0].y == best


def test_transitions_count_beside_a_number():
    rules = reqlang.loads("""
        output tags: seq of {O, B}  output size: real
        rule r: count(t == B for t in tags) <= 1 and size >= 2
    """)
    scores, links = {"tags": [[0, 2], [0, 1]]}, [[0, 5], [0, 9]]
    result = both_ways(rules, None, {"size": 1}, scores=scores, transitions=links)
    assert result.y == {"tags": ["O", "B"], "size": 2}


def test_decimals_come_back_as_they_came():
    y = {"lines": [Decimal("10.10"), Decimal("0.2")], "total": Decimal("3")}
    result = both_ways(reqlang.loads(INVOICE), None, y)
    assert repr(result.y) == repr({"lines": y["lines"], "total": Decimal("10.30")})
    assert reqlang.loads(INVOICE).verify_batch(None, [y]).y["total"][0] == Decimal("10.30")
    long = reqlang.loads("output d: decimal(2)  rule r: d >= 1e17 + 0.01").verify(None, 0.0)
    assert repr(long.y) == "Decimal('100000000000000000.01')"


def test_a_decimal_has_no_more_digits():
    rules = reqlang.loads("input p: decimal(2)  output q: decimal(1) in 0.01..0.39  rule r: q != p")
    assert "at most 2 decimal places" in rules.check({"p": 0.125}, 0.1).invalid["p"]
    assert rules.check_batch({"p": [0.125, 0.12, 1e300]}, [0.1] * 3).tolist() == [False, True, True]
    assert rules.feasible({"p": 0.2}) == [0.1, 0.3]
    assert both_ways(rules, {"p": 0.2}, 0.21).y == 0.3
    assert rules.prove("q * 10 == floor(q * 10)")
    assert not rules.prove("p * 10 == floor(p * 10)")


@pytest.mark.parametrize("places", [-1, 0, 2])
def test_round_is_that_of_spreadsheets(places):
    rules = reqlang.loads(f"input a: real  output b: decimal(2)  rule r: b == round(a, {places})")
    numbers = [0.5, -0.5, 2.5, 1.005, -1.005, 15, -25, 14.999, 0]
    step = Decimal(1).scaleb(-places)
    expected = [float(Decimal(str(a)).quantize(step, "ROUND_HALF_UP")) for a in numbers]
    assert rules.verify_batch({"a": numbers}, [7.0] * 9).y.tolist() == expected
    assert [rules.verify({"a": a}, 7).y for a in numbers] == expected


@pytest.mark.parametrize("engine", ["auto", "z3"])
def test_a_rounded_output_is_repaired(engine):
    text = "output net, tax: decimal(2)  rule r: tax == round(0.19 * net, 2)  repair net"
    assert reqlang.loads(text, engine=engine).verify(None, {"net": 5, "tax": 1.9}).y["net"] == 9.98


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("repair totl", "there is no output `totl`.*did you mean `total`"),
        ("repair total.part", "total"),
        ("repair x", "`x` is an input"),
        ("repair note", "`note` is text, which a repair never alters"),
        ("repair total repair total", "named twice"),
        ("repair total weight 1 - 1", "a weight must be above 0"),
        ("repair total weight total", "a weight may read inputs, but not `total`"),
        ("repair total weight i for i", "`total` is no sequence"),
        ("repair total for i", "`for` belongs to a weight"),
        ("repair total by square", "cannot be by `square`"),
        ("input d: decimal", "needs its number of places"),
        ("input d: real(2)", "takes no number of places"),
        ("rule r: round(total, floor(x)) > 0", "the places must be a fixed number"),
    ],
)
def test_mistakes_are_errors_at_load(statement, message):
    with pytest.raises(RuleError, match=f"(?s){message}"):
        reqlang.loads(f"input x: real  output total: real  output note: text\n{statement}")


def test_no_word_is_reserved():
    rules = reqlang.loads("""
        type decimal = int  let round(a) = a + 1
        input by: decimal  output repair, weight: real
        rule repair: repair == round(weight) + by
        repair repair by changed weight by
    """)
    assert rules.verify({"by": 2}, {"repair": 0, "weight": 1}).y == {"repair": 4, "weight": 1}


def test_a_ranking_is_scored_beside_a_number_and_repaired_by_weights():
    text = """
        output top: ranking[2] of {a, b, c}  output fee: real
        rule r: top[0] != a and fee >= (if top[0] == b then 5 else 1)
    """
    for rules in map(reqlang.loads, [text, text + "repair top, fee"]):
        result = both_ways(rules, None, {"fee": 2}, scores={"top": [3, 2, 1]})
        assert result.y == {"top": ["b", "a"], "fee": 5}
    rules = reqlang.loads(text + "repair top weight 1 + i for i")
    assert both_ways(rules, None, {"fee": 2}, scores={"top": [3, 2, 1]}).y["top"] == ["c", "a"]
    assert both_ways(rules, None, {"fee": 2, "top": ["a", "b"]}).y["top"] == ["c", "b"]


def test_a_candidate_keeps_the_length_of_a_sequence_that_may_change():
    rules = reqlang.loads("output s: seq of int  rule two: sum(s) == 2  repair s")
    assert rules.verify(None, [1], candidates=[[1, 1], [2]]).y == [2]


def test_scores_for_an_optional_output_are_refused_in_the_users_words():
    with pytest.raises(DataError, match="cannot tell an optional part"):
        reqlang.loads("output a: optional {u, v}").verify(None, scores=[2, 1])
