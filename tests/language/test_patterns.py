"""Patterns at load, and the functions of text outside plain checking."""

import pickle
import subprocess
import sys

import pytest

import reqlang


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("a(?=b)", "no look-ahead"),
        ("(?<!a)b", "no look-ahead"),
        (r"(a)\1", "no back-references"),
        ("(?P<n>a)(?P=n)", "no back-references"),
        ("a++", "never backtracks"),
        (r"\u00e9", r"\x{e9}"),
        ("a{1001}", "at most 1000"),
        ("[b-a]", "invalid character class range: `b-a`"),
        (r"\pL{1000}" * 3, "too large"),
    ],
)
def test_a_refused_pattern_has_its_place_and_nothing_is_logged(pattern, said, capfd):
    with pytest.raises(reqlang.RuleError) as raised:
        reqlang.loads(f'input t: text\nrule a: matches(t, r"{pattern}")')
    assert said in str(raised.value)
    assert ":2:20" in str(raised.value)
    assert capfd.readouterr().err == ""


def test_re2_is_loaded_only_for_a_pattern():
    code = """import sys, reqlang
for call in ("trim(t) == t", "matches(t, 'a')"):
    reqlang.loads(f"input t: text rule a: {call}")
    print("re2" in sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]


def test_a_pickled_verifier_repairs_by_a_pattern():
    rules = reqlang.loads("""input code: text  output y: {ab, cd, c1}
        rule a f"{upper(y)} does not fit {split(code, '-')}":
            matches(y, r"[a-z]+") and lower(y) in split(trim(code), "-")""")
    rules = pickle.loads(pickle.dumps(rules))
    result = rules.verify({"code": " c1-cd"}, scores=[0.3, 0.1, 0.6])
    assert result.y == "cd"
    assert result.failures[0].message.startswith("C1 does not fit [")


def test_a_hard_pattern_takes_linear_time():
    rules = reqlang.loads("input t: text output y: bool rule a: y == matches(t, '(a+)+b')")
    assert rules.check({"t": "a" * 100_000}, False)


@pytest.mark.parametrize(
    "claim",
    [
        "not matches(t, '[0-9]{5}z')",
        "len(split(t, ';')) < 7",
        "len(upper(t)) == len(t)",
        "len(t) - len(trim(t)) < 5",
        "substring(t, 40, 1) != 'q'",
    ],
)
def test_a_false_claim_about_text_is_never_proved(claim):
    assert reqlang.loads("input t: text").prove(claim).holds is not True


def test_a_claim_about_an_enum_is_settled():
    rules = reqlang.loads("output y: {ab, cd, c1} rule a: matches(y, '[a-z]+')")
    assert rules.prove("y != c1").holds is True
    assert rules.prove("upper(y) == 'AB'").holds is False
