"""One row, columns and the generator's own meaning agree on random rule files."""

from collections import Counter

import pytest

import reqlang
from tests.support.generator.batches import FORMS
from tests.support.generator.declarations import ONE_LABEL, SHAPES
from tests.support.generator.files import generate, seeds


def load(file):
    return reqlang.loads(file.text, tables=file.tables)


def pairs(file):
    """The pairs that the rules were fitted to, then pairs from other pools of values."""
    return [(file.xs, file.ys), (file.more_xs(len(file.ys)), file.ys)]


def forms(seed):
    """Two forms of batch for each file, in rotation."""
    names = list(FORMS)
    return [names[(seed + step) % len(names)] for step in (0, 2)]


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", SHAPES)
def test_check(shape, seed):
    file = generate(seed, shape)
    verifier = load(file)
    for xs, ys in pairs(file):
        for x, y in zip(xs, ys, strict=True):
            expected, check = file.judge(x, y), verifier.check(x, file.public(y))
            where = file.describe(x=x, y=y)
            assert bool(check) == expected.holds, where
            assert (check.violated, check.unknown) == (expected.violated, expected.unknown), where
            assert set(check.invalid) - set(file.assumptions) == set(expected.bad), where
            if not expected.bad:
                assert list(check.invalid) == expected.broken_assumptions, where


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", SHAPES)
def test_check_batch_and_validate(shape, seed):
    file = generate(seed, shape)
    verifier = load(file)
    for form, (xs, ys) in zip(forms(seed), pairs(file), strict=True):
        verdicts = [file.judge(x, y) for x, y in zip(xs, ys, strict=True)]
        holds = [verdict.holds for verdict in verdicts]
        where = file.describe(form=form, xs=xs, ys=ys)
        batch = FORMS[form]

        report = verifier.validate(batch([x | y for x, y in zip(xs, ys, strict=True)]))
        for name in file.assumptions | file.rules:
            truths = Counter((verdict.assumptions | verdict.rules)[name] for verdict in verdicts)
            found = report.rules[name]
            counts = {True: found.passed, False: found.failed, None: found.unknown}
            assert Counter(counts) == truths, f"{name} in {where}"
        bad = Counter(name for verdict in verdicts for name in verdict.bad)
        assert Counter(report.invalid) == bad, where
        assert (report.rows, report.ok, list(report.passed)) == (len(xs), all(holds), holds), where

        outputs = None
        if file.outputs:
            outputs = [file.public(y) for y in ys] if form == "records" else batch(ys)
            if form == "records" and len(file.outputs) > 1:
                outputs = FORMS["lists"](ys)
        assert list(verifier.check_batch(batch(xs), outputs)) == holds, where


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_odd_rows_among_many_alike(shape, seed):
    """How a column is stored may be guessed from a sample, which these rows must not escape."""
    file = generate(seed, shape)
    records = [x | y for x, y in zip(file.xs[:2] + file.more_xs(6), file.ys, strict=False)]
    holds = [file.judge(record, {}).holds for record in records]
    order = [row % 2 for row in range(3000)]
    for odd, row in enumerate(file.rng().sample(range(len(order)), 6), start=2):
        order[row] = odd
    report = load(file).validate(FORMS["arrays"]([records[index] for index in order]))
    assert list(report.passed) == [holds[index] for index in order], file.describe(rows=records)


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", ONE_LABEL)
def test_mask(shape, seed):
    file = generate(seed, shape)
    expected = [[file.judge(x, y).holds for y in file.all_ys()] for x in file.xs]
    verifier, form = load(file), forms(seed + 1)[0]
    where = file.describe(form=form, xs=file.xs)
    assert verifier.mask(FORMS[form](file.xs)).tolist() == expected, where
    # A row's answer does not depend on its neighbours, which decide how a column is stored.
    for x, row in zip(file.xs[:4], expected, strict=False):
        assert verifier.mask(FORMS[form]([x])).tolist() == [row], file.describe(form=form, x=x)
