"""Where the outputs cannot be listed, a repair is feasible, and no sample is nearer."""

import functools
import operator
from fractions import Fraction

import pytest

import reqlang
from tests.support.generator.batches import FORMS
from tests.support.generator.declarations import MIXED
from tests.support.generator.files import generate, seeds
from tests.support.generator.kinds import read
from tests.support.generator.repairs import distance
from tests.support.tally import SOAK, compared

ROWS = 12 if SOAK else 4
TOLERANCE = Fraction(1, 10**6)


def values(file, y):
    return read(file.outputs, y)[0]


def frozen(file, y):
    """What no repair may alter."""
    given = values(file, y)
    texts = [given[o.name] for o in file.outputs if o.kind.tag in ("text", "date")]
    return texts, [len(given[o.name]) for o in file.outputs if o.kind.tag == "seq"]


def least_sampled_cost(file, x, y):
    """The cost of the nearest feasible sample that a repair of y could have been, or None."""
    others = file.ys + [y | {name: other[name]} for other in file.ys for name in y]
    fixed, given = frozen(file, y), values(file, y)
    costs = [
        (distance(file, given, values(file, other)), other)
        for other in {repr(other): other for other in others}.values()
        if is_printable(file, other) and frozen(file, other) == fixed
    ]
    costs.sort(key=operator.itemgetter(0))
    return next((cost for cost, other in costs if file.judge(x, other).holds), None)


@functools.lru_cache(maxsize=1)
def examination(shape, seed):
    file = generate(seed, shape)
    pairs = [(x, y) for x, y in zip(file.xs, file.ys, strict=True) if not read(file.outputs, y)[1]]
    return [(x, y, least_sampled_cost(file, x, y)) for x, y in pairs[:ROWS]]


def is_printable(file, y):
    """Whether its reals are doubles, as those of a repair must be."""
    given, bad = read(file.outputs, y)
    parts = [given[o.name] if o.kind.item else [given[o.name]] for o in file.outputs]
    reals = [
        p for p, o in zip(parts, file.outputs, strict=True) if (o.kind.item or o.kind).tag == "real"
    ]
    return not bad and all(Fraction(repr(float(n))) == n for part in reals for n in part)


def assert_answer(file, x, y, least, result, where):
    verdict = file.judge(x, y)
    assert (result.status == "kept") == verdict.holds, where
    assert (result.reason == "invalid_input") == (not file.accepts_input(x)), where
    if result.status == "rejected":
        assert result.reason in ("invalid_input", "undecided") or least is None, where
        return
    answer = result.y if len(file.outputs) > 1 else {"y": result.y}
    assert file.judge(x, answer).holds, where
    assert frozen(file, answer) == frozen(file, y), where
    assert tuple(result.violated) == verdict.violated, where
    cost = distance(file, values(file, y), values(file, answer))
    if verdict.holds:
        assert cost == 0, where
    elif result.optimal and least is not None:
        assert cost <= least + TOLERANCE * max(1, least), where


@pytest.mark.parametrize("engine", ["auto", "z3"])
@pytest.mark.parametrize("seed", seeds(3 if SOAK else 1))
@pytest.mark.parametrize("shape", ["reals", *MIXED])
def test_verify_alone_and_in_a_batch(shape, seed, engine):
    file = generate(seed, shape)
    verifier = reqlang.loads(file.text, tables=file.tables, engine=engine, timeout=0.5)
    xs, ys, _ = zip(*examination(shape, seed), strict=True)
    batch = file.rng().choice(list(FORMS.values()))
    try:
        results = verifier.verify_batch(batch(xs), FORMS["lists"](ys), on_reject="mark")
    except reqlang.UnsupportedError as refusal:
        if "measures sequences from inputs or tables" in str(refusal):
            pytest.skip("the generator measured a distance from an output")
        raise
    for row, (x, y, least) in enumerate(examination(shape, seed)):
        alone = verifier.verify(x, file.public(y), on_reject="mark")
        for kind, result in (("verify", alone), ("verify_batch", results[row])):
            where = file.describe(x=x, y=y, kind=kind, result=result)
            assert_answer(file, x, y, least, result, where)
            if result.reason != "undecided":
                compared(f"{kind}, by samples: {engine}", file.text, [x])


@pytest.mark.parametrize("item", ["real", "int in 0..3"])
def test_a_distance_from_an_output_is_refused_by_name_and_the_advice_works(item):
    text = f"input p: seq[2] of real  output y: seq[2] of {item}  rule close: {{}} <= 1"
    with pytest.raises(reqlang.UnsupportedError, match=r"`close`.*`manhattan`") as refusal:
        reqlang.loads(text.format("manhattan(y, p)")).verify({"p": [0, 0]}, [3, 0])
    advice = str(refusal.value).split("`")[-2]
    assert reqlang.loads(text.format(advice)).verify({"p": [0, 0]}, [3, 0]).y == pytest.approx(
        [1, 0], abs=1e-5
    )
