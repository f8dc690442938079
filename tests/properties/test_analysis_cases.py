"""Small files on which a review once disagreed with the rules' meaning."""

import pytest

import reqlang


@pytest.mark.parametrize(("kind", "seven"), [("seq of int", [0] * 7), ("text", "x" * 7)])
def test_a_file_without_outputs_states_its_limits(kind, seven):
    rules = reqlang.loads(f"input s: {kind}\nrule r: 1 / (len(s) ** 2 - 49) > -0.021")
    assert rules.check({"s": seven}).unknown == ("r",)
    assert {finding.kind for finding in rules.lint()} & {"unknown", "undecided"}
