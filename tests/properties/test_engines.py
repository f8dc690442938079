"""For one label, every engine gives the answers of brute force on random rule files."""

import numpy as np
import pytest

import reqlang
from tests.support.generator.batches import FORMS
from tests.support.generator.declarations import ONE_LABEL
from tests.support.generator.files import ENGINES, generate, seeds
from tests.support.generator.kinds import INT, Unfit, exact
from tests.support.tally import compared

ROWS = 6


def each_file_and_engine(test):
    test = pytest.mark.parametrize("engine", ENGINES)(test)
    test = pytest.mark.parametrize("seed", seeds(4))(test)
    return pytest.mark.parametrize("shape", ONE_LABEL)(test)


def prepare(shape, seed, engine):
    file = generate(seed, shape)
    return file, reqlang.loads(file.text, tables=file.tables, engine=engine, timeout=None)


def labels(file, ys):
    return [file.public(y) for y in ys]


def well_formed(file, given):
    """The label that a model gave. An int may be outside its range, and still has a nearest y."""
    kind = file.outputs[0].kind
    try:
        return exact(INT if kind.tag == "int" else kind, given)
    except Unfit:
        return None


def expected_answer(file, x, *, y=None, scores=None, strategy="best"):
    """The status, y, reason and conflict that `verify` must give."""
    if not file.accepts_input(x):
        return "rejected", None, "invalid_input", ()
    every, feasible = labels(file, file.all_ys()), labels(file, file.feasible(x))
    score = dict(zip(every, scores or (), strict=False))
    proposed = max(every, key=score.get) if y is None and scores else well_formed(file, y)
    if proposed is None and strategy == "best":
        return "rejected", None, "invalid_output", ()
    if proposed in feasible:
        return "kept", proposed, None, ()
    if not feasible:
        return "rejected", None, "infeasible", file.conflict(x)
    # `min` and `max` return the first of equals, which is the smallest y.
    if strategy == "best" and scores:
        return "repaired", max(feasible, key=score.get), None, ()
    if strategy == "best" and file.shape == "int":
        return "repaired", min(feasible, key=lambda label: abs(label - proposed)), None, ()
    return "repaired", feasible[0], None, ()


def answer(result):
    return result.status, result.y, result.reason, tuple(result.conflict or ())


def questions(file, rows):
    """For each way of asking, the strategy and each row's other arguments."""
    rng, every = file.rng(), labels(file, file.all_ys())
    strays = [every[0] - 3, every[-1] + 1, 0.5] if file.shape == "int" else ["nonesuch"]
    tied = [[rng.choice([-1.5, 0.0, 0.25, 0.25]) for _ in every] for _ in range(rows)]
    near = [[1 + rng.randrange(3) * 2**-52 for _ in every] for _ in range(rows)]
    ys = [rng.choice(every * 3 + strays) for _ in range(rows)]
    yield "best", {"scores": rng.choice([tied, tied, near])}
    yield "best", {"y": ys}
    yield "best", {"y": [rng.choice(every) for _ in range(rows)], "scores": tied}
    yield "minimum", rng.choice([{"y": ys}, {"scores": tied}])


def row_of(arguments, row):
    return {name: column[row] for name, column in arguments.items()}


@each_file_and_engine
def test_verify(shape, seed, engine):
    file, verifier = prepare(shape, seed, engine)
    most = len(file.all_ys())
    for strategy, arguments in questions(file, ROWS):
        for row, x in enumerate(file.xs[:ROWS]):
            given = row_of(arguments, row) | {"strategy": strategy}
            result = verifier.verify(x, **given, on_reject="mark")
            where = file.describe(x=x, **given)
            expected = expected_answer(file, x, **given)
            assert answer(result) == expected, where
            assert type(result.y) is type(expected[1]), where
            if result.status == "kept":
                assert result.queries == 1, where
            elif result.reason in ("invalid_input", "invalid_output"):
                assert result.queries == 0, where
            else:
                assert result.queries <= most, where
                assert result.violated == file.judge(x, {"y": result.proposed}).violated, where
            compared(f"verify: {engine}", file.text, [x])


@each_file_and_engine
def test_verify_batch(shape, seed, engine):
    file, verifier = prepare(shape, seed, engine)
    xs = file.xs if engine in ("enumerate", "auto") else file.xs[-ROWS:]
    batch = file.rng().choice(list(FORMS.values()))(xs)
    for strategy, arguments in questions(file, len(xs)):
        scores = np.array(arguments["scores"]) if "scores" in arguments else None
        results = verifier.verify_batch(
            batch, arguments.get("y"), scores=scores, strategy=strategy, on_reject="mark"
        )
        assert len(results) == len(xs)
        assert results.queries <= len(xs) * len(file.all_ys())
        for row, x in enumerate(xs):
            given = row_of(arguments, row) | {"strategy": strategy}
            expected, where = expected_answer(file, x, **given), file.describe(x=x, **given)
            assert answer(results[row]) == expected, where
            assert (results.status[row], results.y[row]) == expected[:2], where
            assert results.ok[row] == (expected[0] != "rejected"), where
        compared(f"verify_batch: {engine}", file.text, xs)


@each_file_and_engine
def test_minimum_feasible_and_count(shape, seed, engine):
    file, verifier = prepare(shape, seed, engine)
    for x in filter(file.accepts_input, file.xs[ROWS : 2 * ROWS] + file.more_xs(2)):
        expected, where = labels(file, file.feasible(x)), file.describe(x=x)
        assert verifier.feasible(x) == expected, where
        assert verifier.feasible(x, limit=1) == expected[:1], where
        assert verifier.count(x) == len(expected), where
        if expected:
            assert verifier.minimum(x) == expected[0], where
        else:
            with pytest.raises(reqlang.Rejected) as rejection:
                verifier.minimum(x)
            assert answer(rejection.value.result)[2:] == ("infeasible", file.conflict(x)), where
        compared(f"minimum, feasible, count: {engine}", file.text, [x])
