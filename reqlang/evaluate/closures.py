"""The closures that a row is evaluated by. Each takes the variables' values; `None` is unknown."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TypeAlias

from reqlang.evaluate.clauses import Literal, Test
from reqlang.language.types import Value

Slots: TypeAlias = list[Value]
Closure: TypeAlias = Callable[[Slots], Value]


def strict(function: Callable[..., Value], arguments: list[Closure]) -> Closure:
    first, last = arguments[0], arguments[-1]

    def unary(slots: Slots) -> Value:
        a = first(slots)
        return None if a is None else function(a)

    def binary(slots: Slots) -> Value:
        a, b = first(slots), last(slots)
        return None if a is None or b is None else function(a, b)

    def many(slots: Slots) -> Value:
        values = [argument(slots) for argument in arguments]
        return None if any(value is None for value in values) else function(*values)

    return {1: unary, 2: binary}.get(len(arguments), many)


def against_constant(test: Test, slot: int, value: Value) -> Closure:
    return lambda slots: None if slots[slot] is None else test(slots[slot], value)


def weighted_sum(test: Test, terms: list[tuple[Closure, int]], bound: int) -> Closure:
    def weighted(slots: Slots) -> Value:
        total = 0
        for term, factor in terms:
            value = term(slots)
            if value is None:
                return None
            total += factor * value
        return test(total, bound)

    return weighted


def connective(
    tests: list[Literal], operands: list[tuple[Closure, bool]], decisive: bool
) -> Closure:
    otherwise = not decisive

    def chain(slots: Slots) -> Value:
        result: bool | None = otherwise
        for slot, test, constant, deciding in tests:
            value = slots[slot]
            if value is None:
                result = None
            elif test(value, constant) is deciding:
                return decisive
        for operand, deciding in operands:
            value = operand(slots)
            if value is deciding:
                return decisive
            if value is None:
                result = None
        return result

    return chain


def signed_sum(added: list[Closure], subtracted: list[Closure]) -> Closure:
    first, *others = added or [lambda slots: 0]
    signed = [(operator.add, term) for term in others] + [(operator.sub, t) for t in subtracted]

    def total(slots: Slots) -> Value:
        result = first(slots)
        if result is None:
            return None
        for combine, term in signed:
            value = term(slots)
            if value is None:
                return None
            result = combine(result, value)
        return result

    return total


def branch(condition: Closure, then: Closure, otherwise: Closure) -> Closure:
    def choose(slots: Slots) -> Value:
        truth = condition(slots)
        if truth is None:
            return None
        return then(slots) if truth else otherwise(slots)

    return choose


def quantified(slot: int, items: Closure, body: Closure, decisive: bool) -> Closure:
    def quantifier(slots: Slots) -> Value:
        collection = items(slots)
        if collection is None:
            return None
        result: bool | None = not decisive
        for slots[slot] in collection:
            value = body(slots)
            if value is decisive:
                return value
            if value is None:
                result = None
        return result

    return quantifier


def aggregated(
    reduce: Callable[[list[Value]], Value],
    slot: int,
    items: Closure,
    where: Closure | None,
    body: Closure,
) -> Closure:
    def aggregate(slots: Slots) -> Value:
        collection = items(slots)
        if collection is None:
            return None
        terms = []
        for slots[slot] in collection:
            chosen = True if where is None else where(slots)
            if chosen is False:
                continue
            term = None if chosen is None else body(slots)
            if term is None:
                return None
            terms.append(term)
        return reduce(terms)

    return aggregate
