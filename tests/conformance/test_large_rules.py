"""Cases that are too long to write out as data."""

import pytest

import reqlang


@pytest.mark.parametrize("engine", ["enumerate", "z3", "sat"])
def test_five_thousand_terms_joined_by_or(engine):
    terms = " or ".join(f"a + y == {2 * half}" for half in range(5000))
    verifier = reqlang.loads(f"input a: int  output y: int in 0..3  rule r: {terms}", engine=engine)
    assert verifier.feasible({"a": 9995}) == [1, 3]
    assert verifier.check({"a": 9998}, 0)
    assert list(verifier.check_batch({"a": [9998, 9998, 9998]}, [0, 1, 2])) == [True, False, False]


def nested_lets(levels):
    lets = [f"let n{level + 1} = abs(n{level} - 1)" for level in range(levels)]
    return "\n".join(["input a: int  output y: int in 0..1  let n0 = a + y", *lets]) + (
        f"\nrule r: n{levels} == 0"
    )


@pytest.mark.parametrize("engine", ["enumerate", "z3", "sat"])
def test_lets_may_nest_within_the_limit(engine):
    verifier = reqlang.loads(nested_lets(90), engine=engine)
    assert verifier.feasible({"a": 89}) == [1]
    assert verifier.mask({"a": [89, 90, 91]}).tolist() == [
        [False, True],
        [True, False],
        [False] * 2,
    ]


def test_the_limit_on_nesting_applies_once_lets_are_expanded():
    with pytest.raises(reqlang.RuleError, match="200"):
        reqlang.loads(nested_lets(250))
