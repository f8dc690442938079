"""Calls on seeded random rule files."""

from dataclasses import replace

from tests.support.generator import questions
from tests.support.generator.batches import FORMS
from tests.support.generator.declarations import FINITE, MIXED, ONE_LABEL, SHAPES
from tests.support.generator.files import generate

ENGINES = ["auto", "enumerate", "diagram", "sat", "z3"]
MARK = {"on_reject": "mark"}
ROWS = 6
TOO_HARD = {"generate(101, 'reals')", "generate(101, 'real_seq')"}  # Slow, and not supported.


def call(method, **arguments):
    return {"call": method, "with": arguments}


def _bare(file, y):
    return y[file.outputs[0].name] if len(file.outputs) == 1 else y or None


def _checks(file, rng):
    xs, ys = file.xs[:10], [_bare(file, y) for y in file.ys[:10]]
    for x, y in zip(xs[:3], ys, strict=False):
        yield call("check", x=x, y=y)
    yield call(
        "check_batch", X=rng.choice(list(FORMS.values()))(xs), Y=ys if file.outputs else None
    )


def _ways_to_ask(file, rng, rows):
    answered = questions.with_answers(file, rng, rows, misspelt=0.1)
    yield answered
    yield [replace(row, strategy="minimum") for row in answered]
    if questions.takes_scores(file):
        extreme = rng.choice(list(questions.EXACT_EXTREMES.values()))
        yield questions.with_scores(file, rng, rows, questions.TIED, transitions=True)
        yield questions.with_scores(file, rng, rows, questions.PROBABILITIES, probabilities=True)
        yield questions.with_scores(file, rng, answered, rng.choice([questions.TIED, extreme]))


def _searches(file, rng):
    rows = questions.situations(file, rng, ROWS)
    for asked in _ways_to_ask(file, rng, rows):
        yield call("verify", **questions.arguments(file, rng, rng.choice(asked)))
        yield call("verify_batch", **questions.batch_arguments(file, rng, rng.sample(asked, 4)))
    for method, row in zip(["minimum", "feasible", "count"], rng.sample(rows, 3), strict=True):
        limit = {"limit": 6} if method == "feasible" else {}
        yield call(method, x=row.x, length=row.length, **limit)
    if file.shape in ONE_LABEL:
        xs = file.xs[:ROWS]
        yield call("mask", X=xs)
        yield call("sample", X=xs, Y=[_bare(file, y) for y in file.ys[:ROWS]])


def _repairs(file):
    xs, ys = file.xs[:ROWS], [_bare(file, y) for y in file.ys[:ROWS]]
    for x, y in zip(xs[:2], ys, strict=False):
        yield call("verify", x=x, y=y, **MARK)
    if repr(file) not in TOO_HARD:
        yield call("verify_batch", X=xs, Y=ys, **MARK)


def _case(shape, seed):
    file = generate(seed, shape)
    rng = file.rng()
    case = {"name": f"random {shape} {seed}", "rules": file.text, "tables": file.tables}
    calls = list(_checks(file, rng))
    if shape in FINITE:
        return case | {"engines": ENGINES, "calls": [*_searches(file, rng), *calls]}
    kinds = {output.name: (output.kind.item or output.kind).tag for output in file.outputs}
    if "real" in kinds.values():
        case["numbers"] = [name for name, tag in kinds.items() if tag in ("int", "real")]
    if file.outputs:
        calls = [*_repairs(file), *calls]
    return case | {"engines": ["auto", "z3"], "calls": calls}


def cases():
    for shape in SHAPES | MIXED:
        for seed in range(100, 103 if shape in FINITE else 102):
            yield _case(shape, seed)
