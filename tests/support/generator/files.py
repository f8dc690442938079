"""Seeded, well-typed rule files: `generate(seed, shape)`."""

import functools
import os
import random
from dataclasses import replace

from tests.support.generator import conditions, loops, values
from tests.support.generator.declarations import (
    field_text,
    make_inputs,
    make_outputs,
    make_world,
    world_statements,
)
from tests.support.generator.kinds import BOOL, DATE, INT, REAL, TEXT, exact, read
from tests.support.generator.reference import RuleFile
from tests.support.generator.samples import records, sampler
from tests.support.generator.scope import Let, Scope
from tests.support.generator.terms import variable
from tests.support.tally import SOAK

FORMS = values.FORMS + conditions.FORMS + loops.FORMS
ENGINES = ["enumerate", "diagram", "milp", "sat", "z3", "auto"]
ROWS = 24
EXAMPLES = 12
ATTEMPTS = 25


def seeds(count):
    """The seeds for a test. REQLANG_SEEDS=10 gives ten times as many, and a soak others."""
    first, scale = int(SOAK or 0), float(os.environ.get("REQLANG_SEEDS", "1"))
    return range(first, first + max(1, round(count * scale)))


def with_let(scope, name):
    inner, parameters = replace(scope, depth=2), []
    for parameter in "pq"[: scope.pick([0, 1, 1, 2])]:
        kind = scope.pick([INT, REAL, BOOL, scope.leaf(lambda kind: True).kind])
        if kind.tag in ("int", "real"):
            kind = INT if kind.whole else REAL  # An argument need not keep to a range.
        word = kind.labelled and not kind.whole and scope.chance(0.4)
        draw = sampler(scope.rng, kind)
        choices = [exact(kind, draw()) for _ in range(4)]
        inner = inner.bind(parameter, kind, lambda _, choices=choices: choices, word=word)
        parameters.append((parameter, kind, word))
    kind = scope.pick([BOOL, BOOL, BOOL, INT, REAL, REAL, TEXT, DATE, inner.leaf(bool).kind])
    body = inner.condition() if kind is BOOL else inner.make(kind)
    if body.kind.tag == "int":
        body = replace(body, kind=INT)
    return replace(scope, lets=(*scope.lets, Let(name, tuple(parameters), body)))


def let_text(let):
    listed = ", ".join(name for name, _, _ in let.parameters)
    return f"let {let.name}{f'({listed})' if listed else ''} = {let.body.text}"


def balanced(scope, shares, swapped=None):
    """A condition whose share of true examples lies in a range, or the closest that turns up.

    `swapped` holds the same examples with other outputs, and must change some answer.
    """
    best = None
    for _ in range(ATTEMPTS):
        term = replace(scope, depth=scope.pick([1, 2, 2, 3])).make(BOOL)
        if len(term.text) > 600:
            continue
        truths = [term(example) is True for example in scope.examples]
        share = sum(truths) / len(truths)
        miss = max(shares[0] - share, share - shares[1], 0)
        if swapped and truths == [term(example) is True for example in swapped]:
            miss += 0.3
        if best is None or miss < best[0]:
            best = miss, term
        if miss == 0:
            break
    return best[1]


def _interleave(rng, groups):
    """All the statements, shuffled, except that each group keeps its own order."""
    turns = [queue for group in groups for queue in [iter(group)] * len(group)]
    rng.shuffle(turns)
    return "".join(next(queue) + rng.choice(["\n", "\n", "  # A note.\n"]) for queue in turns)


@functools.lru_cache(maxsize=256)
def generate(seed, shape):
    """A rule file whose outputs have one of `declarations.SHAPES`, with data and right answers."""
    rng = random.Random(f"{shape} {seed}")
    world = make_world(rng)
    inputs, outputs = make_inputs(rng, world), make_outputs(rng, world, shape)
    spoilt = rng.choice([0, 0.1])  # One misfit takes a whole column off its fast path.
    xs = records(rng, inputs, ROWS, spoilt=spoilt, extremes=True)
    ys = records(rng, outputs, ROWS, spoilt=spoilt)
    examples, swapped = (
        tuple(read(inputs + outputs, x | y)[0] for x, y in zip(xs, some, strict=False))
        for some in (ys[:EXAMPLES], ys[EXAMPLES:])
    )

    names, results = (tuple(variable(d.name, d.kind) for d in each) for each in (inputs, outputs))
    domains = {"Word": world.word, "Number": world.number}
    domains |= {"films": world.keyed, "anchors": world.unkeyed}
    scope = with_let(Scope(rng, FORMS, names, (), tuple(domains.items()), examples), "f")
    assumptions = {"given": balanced(scope, (0.75, 0.95))} if rng.random() < 0.3 else {}
    scope = replace(scope, names=names + results, favourites=results)
    scope = with_let(with_let(scope, "g"), "h")
    rules = {
        f"r{index}": balanced(scope, (0.5, 0.92), swapped if outputs and index < 3 else None)
        for index in range(rng.randint(2, 4))
    }

    message = rng.choice(["", ' "Why it matters"'])
    text = _interleave(
        rng,
        [
            list(world_statements(world)),
            [f"input {field_text(declared)}" for declared in inputs],
            [f"output {field_text(declared)}" for declared in outputs],
            [let_text(let) for let in reversed(scope.lets)],
            [f"assume {name}{message}: {term.text}" for name, term in assumptions.items()],
            [f"rule {name}{message}: {term.text}" for name, term in rules.items()],
        ],
    )
    tables = {kind.table.name: kind.table.given for kind in (world.keyed, world.unkeyed)}
    return RuleFile(seed, shape, text, tables, inputs, outputs, assumptions, rules, xs, ys)
