"""Rule files so small that every valid pair can be listed, with claims about them and edits."""

import functools
import itertools
import math
import random
from dataclasses import dataclass, replace

from tests.support.generator.conditions import connect
from tests.support.generator.declarations import (
    DIGITS,
    FINITE,
    field_text,
    make_outputs,
    make_world,
    world_statements,
)
from tests.support.generator.files import FORMS, balanced, let_text, with_let
from tests.support.generator.kinds import BOOL, INT, Declared, Kind, bounded, read, seq_of, set_of
from tests.support.generator.reference import RuleFile, ascending
from tests.support.generator.scope import Scope
from tests.support.generator.terms import (
    COMPARISON,
    RELATIONS,
    SUM,
    Term,
    number_literal,
    relate,
    strict,
    variable,
)
from tests.support.generator.values import binary

SHAPES = [*FINITE, "none"]
MOST_YS, MOST_PAIRS = 32, 500
INPUT_NAMES = ["age", "flag", "höhe", "Net Pay ($)"]


@dataclass(frozen=True, repr=False)
class SmallFile(RuleFile):
    """Its text is written from its parts, one statement to a line."""

    types: tuple[str, ...] = ()
    scope: Scope | None = None

    def __repr__(self):
        return f"small({self.seed}, {self.shape!r})"

    def changed(self, **parts):
        file = replace(self, **parts)
        lines = [
            *file.types,
            *(f"input {field_text(declared)}" for declared in file.inputs),
            *(f"output {field_text(declared)}" for declared in file.outputs),
            *map(let_text, file.scope.lets),
            *(f"assume {name}: {term.text}" for name, term in file.assumptions.items()),
            *(f"rule {name}: {term.text}" for name, term in file.rules.items()),
        ]
        return replace(file, text="\n".join(lines) + "\n")

    @functools.cached_property
    def valid_xs(self):
        return list(filter(self.accepts_input, _every_record(self.inputs)))

    @functools.cached_property
    def pairs(self):
        """Every valid pair as one record, with the truth of each rule. Grouped by x."""
        ys = self.all_ys()
        return [[(x | y, self.judge(x, y).rules) for y in ys] for x in self.valid_xs]

    @functools.cached_property
    def accepted(self):
        pairs = itertools.chain.from_iterable(self.pairs)
        return [pair for pair, truths in pairs if all(truths.values())]


def _choices(declared):
    return ascending(declared.kind) + [None] * declared.optional


def _size(declarations):
    return math.prod(len(_choices(declared)) for declared in declarations)


def _every_record(declarations):
    names = [declared.name for declared in declarations]
    every = itertools.product(*map(_choices, declarations))
    return [dict(zip(names, values, strict=True)) for values in every]


def _closed(kind):
    return seq_of(kind.item, 2) if kind.tag == "seq" and kind.length is None else kind


def _declare(rng, shape):
    while True:
        world = make_world(rng)
        outputs = [replace(o, kind=_closed(o.kind)) for o in make_outputs(rng, world, shape)]
        signed = [bounded("int", -rng.randint(1, 3), rng.randint(0, 3)) for _ in range(4)]
        labels = [world.word, world.number, world.keyed]
        kinds = [BOOL, BOOL, *signed, *labels, set_of(rng.choice(labels))]
        kinds.append(seq_of(rng.choice([BOOL, DIGITS, world.word]), 2))
        count = rng.choice([0, 1, 2, 2, 2, 2, 3, 3, 3] if outputs else [2, 3])
        chosen = zip(rng.sample(INPUT_NAMES, count), rng.sample(kinds, count), strict=True)
        inputs = [Declared(name, kind, rng.random() < 0.3) for name, kind in chosen]
        if _size(outputs) <= MOST_YS and _size(inputs + outputs) <= MOST_PAIRS:
            return world, inputs, outputs


def _test(left, symbol, right, kind=INT):
    def meaning(values):
        return relate(symbol, kind, left(values), right(values))

    return Term(f"{left.at(SUM)} {symbol} {right.at(SUM)}", BOOL, meaning, COMPARISON)


def _division(scope):
    """A test of a quotient or a remainder, whose sides may be negative, zero or missing."""
    numbers = [name for name in scope.names if name.kind.whole] * 3
    numbers += map(number_literal, [-3, -2, 2, 5])
    result = binary(scope.pick(numbers), scope.pick(["//", "%", "/"]), scope.pick(numbers), INT)
    return _test(result, scope.pick(RELATIONS), number_literal(scope.rng.randint(-1, 1)))


def _condition(scope, shares=(0.55, 0.92)):
    return _division(scope) if scope.chance(0.15) else balanced(scope, shares)


def _refuge(scope, outputs):
    """A condition that some y meets for every x, so that rules which allow it leave no gap."""
    declared = outputs[0]
    output = variable(declared.name, declared.kind)
    if declared.kind.tag == "set":
        return Term(f"{output.text} == {{}}", BOOL, strict(lambda s: not s, output), COMPARISON)
    kind = declared.kind.item or declared.kind
    if declared.kind.tag == "seq":
        output = Term(f"{output.text}[0]", kind, strict(lambda items: items[0], output))
    value = number_literal(kind.low) if kind.tag == "int" else scope.constant(kind)
    return _test(output, "==", value, kind)


def _consequence(scope, rules):
    """A rule that follows from one or two of these."""
    first, second = scope.pick(rules), scope.pick(rules)
    return scope.pick([connect(first, "or", _condition(scope)), connect(first, "and", second)])


def _rules(scope, outputs):
    rules = [_condition(scope) for _ in range(scope.rng.randint(1, 4))]
    if outputs and scope.chance(0.4):
        refuge = _refuge(scope, outputs)
        rules = [connect(refuge, "or", rule) for rule in rules]
    if scope.chance(0.2):
        rules.append(_consequence(scope, rules))
    if scope.chance(0.15):  # It is true unless it is unknown.
        either = _condition(scope)
        rules.append(connect(either, "implies", either))
    if scope.chance(0.12):
        rules.append(_condition(scope, (0.05, 0.25)))
    scope.rng.shuffle(rules)
    return {f"r{index}": rule for index, rule in enumerate(rules)}


def _over_inputs(scope, inputs):
    names = tuple(variable(declared.name, declared.kind) for declared in inputs)
    return replace(scope, names=names, favourites=(), lets=())


@functools.lru_cache(maxsize=512)
def small(seed, shape):
    rng = random.Random(f"small {shape} {seed}")
    world, inputs, outputs = _declare(rng, shape)
    declared = inputs + outputs
    examples = tuple(read(declared, pair)[0] for pair in rng.choices(_every_record(declared), k=16))
    names = tuple(variable(each.name, each.kind) for each in declared)
    domains = {"Word": world.word, "Number": world.number}
    domains |= {"films": world.keyed, "anchors": world.unkeyed}
    scope = Scope(rng, FORMS, names, names[len(inputs) :], tuple(domains.items()), examples)
    assumptions = {}
    if inputs and rng.random() < 0.35:
        assumptions["given"] = _condition(_over_inputs(scope, inputs))
    if rng.random() < 0.4:
        scope = with_let(scope, "f")
    tables = {kind.table.name: kind.table.given for kind in (world.keyed, world.unkeyed)}
    parts = inputs, outputs, assumptions, _rules(scope, outputs)
    types = tuple(world_statements(world))
    return SmallFile(seed, shape, "", tables, *parts, [], [], types, scope).changed()


def _fresh(file, purpose):
    return replace(file.scope, rng=random.Random(f"{file!r} {purpose}"))


def claims(file):
    """Conditions to prove: one that follows from the rules, and others that may."""
    scope = _fresh(file, "claims")
    rules = list(file.rules.values())
    likely = _condition(scope, (0.8, 0.97))
    nearly = connect(scope.pick(rules), "and", connect(likely, "implies", likely))
    return [_consequence(scope, rules), likely, nearly, _condition(scope)]


def _added_rule(file, scope):
    rules = list(file.rules.values())
    rule = _consequence(scope, rules) if scope.chance(0.3) else _condition(scope)
    return file, file.changed(rules=file.rules | {"added": rule})


def _changed_rule(file, scope):
    name, other = scope.pick(file.rules), _condition(scope)
    rule = scope.pick([other, other, connect(file.rules[name], "or", other)])
    return file, file.changed(rules=file.rules | {name: rule})


def _redeclared(file, before, after):
    def swap(declarations):
        return [after if declared is before else declared for declared in declarations]

    return file.changed(inputs=swap(file.inputs), outputs=swap(file.outputs))


def _changed_range(file, scope):
    declared = scope.pick(each for each in file.inputs + file.outputs if each.kind.tag == "int")
    if declared is None:
        return None
    ends = (int(end) + scope.pick([-1, 0, 1]) for end in (declared.kind.low, declared.kind.high))
    return file, _redeclared(file, declared, replace(declared, kind=bounded("int", *sorted(ends))))


def _changed_optionality(file, scope):
    declared = scope.pick(file.inputs)
    flipped = declared and replace(declared, optional=not declared.optional)
    return declared and (file, _redeclared(file, declared, flipped))


def _changed_assumption(file, scope):
    if not file.inputs:
        return None
    return file, file.changed(assumptions={"given": _condition(_over_inputs(scope, file.inputs))})


def _changed_members(file, scope):
    """Both sides gain an enum and a rule about it. Its members, or their order, differ."""
    pivot, *others = scope.pick([["mid", "low", "high", "top"], [1, 0, 2, 7]])
    side, symbol = scope.pick(["inputs", "outputs"]), scope.pick(RELATIONS)
    optional, then = side == "inputs" and scope.chance(0.3), _condition(scope)

    def version():
        members = [pivot, *scope.rng.sample(others, scope.pick([1, 2, 2]))]
        scope.rng.shuffle(members)
        kind = Kind("enum", "{" + ", ".join(map(str, members)) + "}", members=tuple(members))
        test = _test(variable("tier", kind), symbol, Term(str(pivot), kind, lambda _: pivot), kind)
        declared = {side: [*getattr(file, side), Declared("tier", kind, optional)]}
        return file.changed(rules=file.rules | {"tiered": connect(test, "or", then)}, **declared)

    return version(), version()


EDITS = {
    "added rule": _added_rule,
    "changed rule": _changed_rule,
    "range": _changed_range,
    "optionality": _changed_optionality,
    "assumption": _changed_assumption,
    "members": _changed_members,
}


@functools.lru_cache(maxsize=512)
def edited(file_seed, shape, edit):
    """An old and a new file, or None if the file has nothing for this edit to change."""
    file = small(file_seed, shape)
    scope = _fresh(file, edit)
    both = EDITS[edit](file, scope)
    return both and (both if scope.chance(0.5) else both[::-1])
