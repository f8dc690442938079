"""One row, columns and the generator's own meaning agree on random rule files."""

import functools
from collections import Counter

import pytest

import reqlang
from tests.support.generator.batches import FORMS
from tests.support.generator.declarations import ONE_LABEL, SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.generator.samples import records
from tests.support.tally import SOAK, compared

MORE_BATCHES, MORE_ROWS = (14 if SOAK else 0), 150


def load(file):
    return reqlang.loads(file.text, tables=file.tables)


@functools.lru_cache(maxsize=1)
def judged_pairs(shape, seed):
    """Batches of xs, ys and verdicts: those the rules were fitted to, then from other pools."""
    file = generate(seed, shape)
    rng, batches = file.rng(), [(file.xs, file.ys), (file.more_xs(len(file.ys)), file.ys)]
    for _ in range(MORE_BATCHES):
        spoilt = rng.choice([0, 0, 0.02])
        xs = records(rng, file.inputs, MORE_ROWS, spoilt=spoilt, extremes=True)
        batches.append((xs, records(rng, file.outputs, MORE_ROWS, spoilt=spoilt)))
    return [(xs, ys, list(map(file.judge, xs, ys))) for xs, ys in batches]


def form_at(turn):
    """The forms of batch, in rotation."""
    return list(FORMS)[turn % len(FORMS)]


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", SHAPES)
def test_check(shape, seed):
    file = generate(seed, shape)
    verifier = load(file)
    for xs, ys, verdicts in judged_pairs(shape, seed):
        for x, y, expected in zip(xs, ys, verdicts, strict=True):
            check = verifier.check(x, file.public(y))
            where = functools.partial(file.describe, x=x, y=y)
            assert bool(check) == expected.holds, where()
            assert (check.violated, check.unknown) == (expected.violated, expected.unknown), where()
            assert set(check.invalid) - set(file.assumptions) == set(expected.bad), where()
            if not expected.bad:
                assert list(check.invalid) == expected.broken_assumptions, where()
        compared("check", file.text, xs)


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", SHAPES)
def test_check_batch_and_validate(shape, seed):
    file = generate(seed, shape)
    verifier = load(file)
    for step, (xs, ys, verdicts) in enumerate(judged_pairs(shape, seed)):
        form = form_at(seed + 2 * step)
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
        compared("check_batch and validate", file.text, xs)


@pytest.mark.parametrize("seed", seeds(3))
@pytest.mark.parametrize("shape", SHAPES)
def test_a_few_odd_rows_among_many_alike(shape, seed):
    """How a column is stored may be guessed from a sample, which these rows must not escape."""
    file = generate(seed, shape)
    xs = file.xs[:2] + file.more_xs(6)
    rows = [x | y for x, y in zip(xs, file.ys, strict=False)]
    holds = [file.judge(row, {}).holds for row in rows]
    order = [row % 2 for row in range(3000)]
    for odd, row in enumerate(file.rng().sample(range(len(order)), 6), start=2):
        order[row] = odd
    report = load(file).validate(FORMS["arrays"]([rows[index] for index in order]))
    assert list(report.passed) == [holds[index] for index in order], file.describe(rows=rows)
    compared("validate, long batch", file.text, xs)


@pytest.mark.parametrize("seed", seeds(12))
@pytest.mark.parametrize("shape", ONE_LABEL)
def test_mask(shape, seed):
    file = generate(seed, shape)
    expected = [[file.judge(x, y).holds for y in file.all_ys()] for x in file.xs]
    verifier, form = load(file), form_at(seed + 1)
    where = file.describe(form=form, xs=file.xs)
    assert verifier.mask(FORMS[form](file.xs)).tolist() == expected, where
    # A row's answer does not depend on its neighbours, which decide how a column is stored.
    for x, row in zip(file.xs[:4], expected, strict=False):
        assert verifier.mask(FORMS[form]([x])).tolist() == [row], file.describe(form=form, x=x)
    compared("mask", file.text, file.xs)
