"""Measures a file as if its `let`s were expanded, so that one past a limit is never expanded."""

from __future__ import annotations

import graphlib
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from reqlang.language import limits
from reqlang.language.error_log import ErrorLog
from reqlang_grammar import MAX_NESTING, allow_depth, as_code, children, tree


@dataclass
class _Size:
    """An expression's terms and depth, as a function of the parameters that it mentions."""

    terms: int = 1
    depth: int = 0
    uses: dict[str, int] = field(default_factory=dict)
    depth_of: dict[str, int] = field(default_factory=dict)
    items: int = 1  # How many times a loop over it repeats its body.

    def include(self, part: _Size, times: int = 1, below: int = 1) -> None:
        self.terms += part.terms * times
        self.depth = max(self.depth, part.depth + below)
        for name, count in part.uses.items():
            self.uses[name] = self.uses.get(name, 0) + count * times
            self.depth_of[name] = max(self.depth_of.get(name, 0), part.depth_of[name] + below)


_LEAF = _Size()


def order_lets(
    lets: Mapping[str, tree.Let], rules: Iterable[tree.Rule | tree.Repair], errors: ErrorLog
) -> list[tree.Let]:
    """Each `let` after those that it uses. Stops at recursion, and at the limits."""
    needs = {
        name: mentions(let.body, frozenset(p.text for p in let.parameters), lets) & lets.keys()
        for name, let in lets.items()
    }
    try:
        ordered = [lets[name] for name in graphlib.TopologicalSorter(needs).static_order()]
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        path = " uses ".join(as_code(name) for name in cycle[:6])
        errors.stop(
            f"{as_code(cycle[0])} is defined by itself",
            lets[cycle[0]].name.span,
            f"a `let` cannot be recursive: {path}",
        )

    sizer = _Sizer(lets)
    for let in ordered:
        scope = {p.text: _Size(0, 0, {p.text: 1}, {p.text: 0}) for p in let.parameters}
        size = _within_limits(sizer, let.body, let.name.span, scope, errors)
        sizer.sizes[let.name.text] = size
    total = 0
    for rule in rules:
        if isinstance(rule, tree.Rule):
            written, span = rule.expressions, rule.name.span
        else:
            written, span = (rule.weight,) if rule.weight else (), rule.paths[0].span
        for expression in written:
            total += _within_limits(sizer, expression, span, {}, errors).terms
        if total > limits.MAX_TERMS:
            errors.stop(limits.TOO_MANY_TERMS, span)
    return ordered


def _within_limits(
    sizer: _Sizer,
    written: tree.Expr,
    span: tree.Span,
    scope: Mapping[str, _Size],
    errors: ErrorLog,
) -> _Size:
    size = sizer.of(written, scope)
    terms = size.terms + sum(size.uses.values())
    if max(terms, sizer.spelt_out * limits.TERMS_PER_MEMBER) > limits.MAX_TERMS:
        errors.stop(limits.TOO_MANY_TERMS, span)
    # The parser has judged the levels that are written out.
    if size.depth > MAX_NESTING and size.depth - _Sizer({}).of(written, {}).depth > MAX_NESTING:
        errors.stop(limits.TOO_DEEP, span)
    allow_depth(size.depth)
    return size


def mentions(expr: tree.Expr, hidden: frozenset[str], lets: Container[str]) -> set[str]:
    """The names that an expression reads, other than `hidden` ones, and the `let`s it calls."""
    names: set[str] = set()
    parts = [expr]
    for part in parts:
        if type(part) is tree.Name:
            if part.text not in hidden:
                names.add(part.text)
        elif type(part) is tree.Quantifier or type(part) is tree.Aggregate:
            parts += _outside_loop(part)
            for inner in _inside_loop(part.loop):
                names |= mentions(inner, hidden | {part.loop.variable.text}, lets)
        else:
            parts += children(part)
            if type(part) is tree.Call and part.function.text in lets:
                names.add(part.function.text)
    return names


def _outside_loop(expr: tree.Quantifier | tree.Aggregate) -> list[tree.Expr]:
    return [expr.loop.collection, *(expr.arguments if isinstance(expr, tree.Aggregate) else ())]


def _inside_loop(loop: tree.Loop) -> list[tree.Expr]:
    return [loop.body] if loop.where is None else [loop.where, loop.body]


class _Sizer:
    def __init__(self, lets: Mapping[str, tree.Let]) -> None:
        self.lets = lets
        self.sizes: dict[str, _Size] = {}
        self.spelt_out = 0  # Members of ranges in braces, also in `let`s that nothing uses.

    def of(self, expr: tree.Expr, scope: Mapping[str, _Size]) -> _Size:
        if type(expr) is tree.Name:
            if expr.text in scope:
                return scope[expr.text]
            if expr.text in self.sizes and not self.lets[expr.text].parameters:
                return self.sizes[expr.text]
        if type(expr) is tree.Name or type(expr) is tree.Number:
            return _LEAF
        size = _Size()
        match expr:
            case tree.Call(function, arguments) if function.text in self.sizes:
                body = self.sizes[function.text]
                size = _Size(body.terms, body.depth + 1, items=body.items)
                parameters = self.lets[function.text].parameters
                for parameter, argument in zip(parameters, arguments, strict=False):
                    times = body.uses.get(parameter.text, 1)
                    below = body.depth_of.get(parameter.text, 1)
                    size.include(self.of(argument, scope), times, below)
            case tree.Quantifier(loop=loop) | tree.Aggregate(loop=loop):
                collection, *others = (self.of(part, scope) for part in _outside_loop(expr))
                for outside in (collection, *others):
                    size.include(outside)
                inner = {**scope, loop.variable.text: _Size()}
                for part in _inside_loop(loop):
                    size.include(self.of(part, inner), collection.items)
            case tree.Attribute(row):
                size.include(self.of(row, scope))
            case _:
                for part in children(expr):
                    size.include(self.of(part, scope))
                if isinstance(expr, tree.Braces):
                    more = sum(_written_length(item) - 1 for item in expr.items)
                    self.spelt_out += more
                    size.terms += more
                    size.items = max(len(expr.items) + more, 1)
        return size


def _written_length(item: tree.Expr) -> int:
    """How many members an item in braces stands for. The checker measures computed ranges."""
    match item:
        case tree.Range(tree.Number(int(low)), tree.Number(int(high))):
            return max(high - low + 1, 1)
    return 1
