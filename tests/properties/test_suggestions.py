"""Every suggested example loads and passes once pasted, and brute force agrees with it."""

import pytest

import reqlang
from reqlang.data.examples import read_examples
from tests.support.generator import small
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.generator.findings import follows


def suggest_and_paste(file, **limits):
    results = reqlang.loads(file.text, tables=file.tables).test(suggest=True, **limits)
    text = "\n".join([file.text, *(each.text for each in results.suggestions)])
    pasted = reqlang.loads(text, tables=file.tables)
    found = {each.rule: each.exists for each in results.suggestions if each.rule}
    assert found.keys() == file.rules.keys() | file.assumptions.keys()
    after = pasted.test()
    assert after, file.describe(pasted=text, results=str(after))
    assert set(after.unbroken) == {name for name, exists in found.items() if not exists}
    for example in read_examples(pasted.program, pasted.program.examples):
        verdict = file.judge(example.values, {})
        assert not verdict.bad, file.describe(pasted=text)
        assert (*verdict.broken_assumptions, *verdict.violated) == example.expected, text
    return found


@pytest.mark.parametrize("seed", seeds(4))
def test_suggestions_for_any_file_are_true(seed):
    shapes = list(SHAPES)
    suggest_and_paste(generate(seed, shapes[-1 - seed % len(shapes)]), max_length=2, timeout=0.2)


@pytest.mark.parametrize("seed", seeds(4))
def test_there_is_a_suggestion_just_where_a_rule_can_be_broken_alone(seed):
    file = small.small(seed, small.SHAPES[seed % len(small.SHAPES)])
    found = suggest_and_paste(file)
    rows = [truths for group in file.pairs for _, truths in group]
    for name in file.rules:
        assert found[name] is not follows(rows, name, file.rules.keys() - {name}), file.text
        assert found[name] is not None, file.text
