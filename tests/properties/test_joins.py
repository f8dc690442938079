"""Hash joins against the plain loop, with missing keys and cells on both sides."""

import pytest

import reqlang
from tests.support.generator.files import seeds
from tests.support.generator.joins import OUTPUTS, generate
from tests.support.tally import compared

HEAD = "type Colour = {red, green, blue}\noutput y: int in 0..3\n"


def inputs(fields):
    return "".join(f"input {field}\n" for field in fields.split(", "))


def is_wanted(case):
    """A condition that the loop's value is `want`, or unknown if that is missing."""
    return f"(if ({case.loop}) is missing then want is missing else ({case.loop}) == want)"


def wanted(case):
    return f"want: optional {'bool' if case.is_condition else 'real'}"


@pytest.mark.parametrize("seed", seeds(40))
def test_a_join_with_a_table_of_the_file(seed):
    case = generate(seed)
    text = HEAD + f"table t {{{case.table_fields}}}\n" + inputs(f"{case.x_fields}, {wanted(case)}")
    verifier = reqlang.loads(f"{text}rule same: {is_wanted(case)}", tables={"t": case.rows})
    ys = [at % 4 for at in range(len(case.xs))]
    xs = [x | {"want": case.value(x, y)} for x, y in zip(case.xs, ys, strict=True)]
    assert verifier.check_batch(xs, ys).all(), case.loop
    for x, y in zip(xs, ys, strict=True):
        assert verifier.check(x, y), (case.loop, x, y)
    compared("joins", text + case.loop, xs)


@pytest.mark.parametrize("seed", seeds(8))
def test_a_join_of_two_tables_that_come_with_x(seed):
    case = generate(seed, x_count=70)
    names = [field.partition(":")[0] for field in case.x_fields.split(", ")]
    verifier = reqlang.loads(
        f"{HEAD}input t: seq of {{{case.table_fields}}}\n"
        f"input asked: seq of {{{case.x_fields}, {wanted(case)}}}\n"
        f"let same({', '.join(names)}, want) = {is_wanted(case)}\n"
        f"rule all: forall a in asked: same({', '.join(f'a.{name}' for name in names)}, a.want)"
    )
    xs = [
        {"t": rows, "asked": [x | {"want": case.value(x, 1, rows)} for x in case.xs]}
        for rows in (case.rows, [], case.rows[3:])
    ]
    assert verifier.check_batch(xs, [1, 1, 1]).all(), case.loop
    assert verifier.check(xs[0], 1), case.loop


@pytest.mark.parametrize("engine", ["z3", "milp", "diagram"])
@pytest.mark.parametrize("seed", seeds(6))
def test_solvers_see_the_same_rows(seed, engine):
    case = generate(seed, x_count=3)
    rule = f"({case.loop})" + " >= 1" * (not case.is_condition) + " iff y != 2"
    text = f"{HEAD}table t {{{case.table_fields}}}\n{inputs(case.x_fields)}rule r: {rule}"
    verifier = reqlang.loads(text, tables={"t": case.rows}, engine=engine)
    for x in case.xs:
        values = {y: case.value(x, y) for y in OUTPUTS}
        feasible = [y for y in OUTPUTS if values[y] is not None and (values[y] >= 1) == (y != 2)]
        result = verifier.verify(x, 3, on_reject="mark")
        assert result.y == max(feasible, default=None), (rule, x)
