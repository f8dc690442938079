"""Small files on which a review once disagreed with the rules' meaning."""

import shlex

import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main


@pytest.mark.parametrize(("kind", "seven"), [("seq of int", [0] * 7), ("text", "x" * 7)])
def test_a_file_without_outputs_states_its_limits(kind, seven):
    rules = reqlang.loads(f"input s: {kind}\nrule r: 1 / (len(s) ** 2 - 49) > -0.021")
    assert rules.check({"s": seven}).unknown == ("r",)
    assert {finding.kind for finding in rules.lint()} & {"unknown", "undecided"}


@pytest.mark.parametrize("other", ["", "output ok: bool", "output tags: seq of bool"])
@pytest.mark.parametrize("kind", ["real", "text", "date", "seq of text"])
def test_a_gap_is_shown_even_if_the_outputs_cannot_be_listed(kind, other, tmp_path):
    path = tmp_path / "rules.req"
    path.write_text(
        f"input age: int\noutput y, z: {kind}\n{other}\nrule adult: age >= 18\nrule same: y == z"
    )
    (gap,) = (finding for finding in reqlang.load(path).lint() if finding.kind == "gap")
    done = CliRunner().invoke(main, shlex.split(gap.command)[1:], catch_exceptions=False)
    assert done.exit_code == 1, done.output
    assert "adult" in done.stdout
