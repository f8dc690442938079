"""Strings as Z3's expressions, and the check of its models against what its theory leaves out."""

from __future__ import annotations

import ctypes
import itertools
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import z3

from reqlang_solvers import strings
from reqlang_solvers.formula import Node
from reqlang_solvers.solver import GaveUp
from reqlang_solvers.strings import Applied, Characters, Repeat, StringLiteral, Test

Expression: TypeAlias = Any
Call: TypeAlias = tuple[Callable[..., str | bool], Expression]  # With its true function.

_MAX_ROUNDS = 40
_MAX_REPEATS = 1_000_000
_USUAL = ("", "a", "A", " ")
_FUNCTIONS: dict[str, Callable[..., Expression]] = {
    "=": lambda a, b: a == b,
    "str.<=": lambda a, b: a <= b,
    "ite": z3.If,
    "str.substr": z3.SubString,
    "str.contains": z3.Contains,
    "str.prefixof": z3.PrefixOf,
    "str.suffixof": z3.SuffixOf,
    "str.in_re": z3.InRe,
    "str.to_re": z3.Re,
    "re.++": z3.Concat,
    "re.union": z3.Union,
    "re.inter": z3.Intersect,
}


def text_of(model: z3.ModelRef, string: Expression) -> str:
    return _spelt(model.eval(string, model_completion=True))


def _spelt(value: Expression) -> str:
    """A model gives a long text as parts and their repeats."""
    if value.decl().kind() == z3.Z3_OP_SEQ_CONCAT:
        return "".join(map(_spelt, value.children()))
    if value.decl().name() == "str.power" and z3.is_int_value(value.arg(1)):
        if (count := int(value.arg(1).as_long())) > _MAX_REPEATS:
            raise GaveUp(
                f"the case that was found needs a text of over {_MAX_REPEATS:,} characters"
            )
        return _spelt(value.arg(0)) * count
    if not z3.is_string_value(value):
        raise GaveUp("Z3 left a text without a value")
    size = z3.Z3_get_string_length(value.ctx_ref(), value.as_ast())
    codes = (ctypes.c_uint * size)()
    z3.Z3_get_string_contents(value.ctx_ref(), value.as_ast(), size, codes)
    return "".join(map(chr, codes))


class Strings:
    """To Z3 a Python function is any function, and a variable any string.

    So "no model" is always true, and a model counts only once it agrees with Python. Each
    disagreement becomes a fact for the next try.
    """

    def __init__(self, context: z3.Context) -> None:
        self._context = context
        self._functions: dict[object, z3.FuncDeclRef] = {}
        self._facts: list[Expression] = []
        self._learnt: set[object] = set()

    def constant(self, text: str) -> Expression:
        """`StringVal` would read escapes in it."""
        codes = (ctypes.c_uint * len(text))(*map(ord, text))
        return z3.SeqRef(z3.Z3_mk_u32string(self._context.ref(), len(text), codes), self._context)

    def build(self, node: Node, children: Sequence[Expression]) -> Expression:
        match node:
            case StringLiteral(text):
                return self.constant(text)
            case Characters(ranges):
                return self._characters(ranges)
            case Repeat(least=least, most=None):
                rest = z3.Star(children[0])
                return z3.Concat(z3.Loop(children[0], least, least), rest) if least else rest
            case Repeat(least=least, most=most):
                return z3.Loop(children[0], least, most)
        assert isinstance(node, Applied)
        if isinstance(node.function, str):
            return _FUNCTIONS[node.function](*children)
        if node.function not in self._functions:
            result = (z3.BoolSort if isinstance(node, Test) else z3.StringSort)(self._context)
            sorts = [child.sort() for child in children]
            self._functions[node.function] = z3.Function(f"f{len(self._functions)}", *sorts, result)
        return self._functions[node.function](*children)

    def _characters(self, ranges: strings.Ranges) -> Expression:
        sort = z3.ReSort(z3.StringSort(self._context))
        if ranges == ((0, strings.LAST),):
            return z3.AllChar(sort)
        each = [z3.Range(*(self.constant(chr(end)) for end in ends)) for ends in ranges]
        return z3.Union(each) if each else z3.Empty(sort)

    def solve(
        self,
        model_with: Callable[[Sequence[Expression]], z3.ModelRef | None],
        variables: Sequence[Expression],
        calls: Sequence[Call],
    ) -> bool:
        """Whether there is a true model, which is then the last that `model_with` gave."""
        hints: list[Expression] = []  # Where a true model is likely, each narrower than the last.
        if calls:  # Z3 is slow to invent texts for functions of which it knows nothing.
            self._learn_usual(calls)
            for text in map(self.constant, _USUAL):
                model = model_with([*self._facts, *(variable == text for variable in variables)])
                if model is not None and next(self._on_calls(model, calls), None) is None:
                    return True
        for _ in range(_MAX_ROUNDS):
            if (model := model_with([*self._facts, *hints[-1:]])) is None:
                if not hints:
                    return False
                hints.pop()
                continue
            facts = [*self._on_variables(model, variables), *self._on_calls(model, calls)]
            if not facts:
                return True
            self._facts += facts
            hints += self._hints(model, variables, [call for _, call in calls])[len(hints) :]
        raise GaveUp("Z3 found no text on which its model of the text functions is exact")

    def _learn_usual(self, calls: Sequence[Call]) -> None:
        for function, call in calls:
            options = [[_spelt(a)] if z3.is_string_value(a) else _USUAL for a in call.children()]
            for texts in itertools.product(*options):
                if (function, texts) not in self._learnt:
                    self._learnt.add((function, texts))
                    self._facts.append(self._fact(call, texts, function(*texts)))

    def _fact(self, call: Expression, texts: Sequence[str], result: str | bool) -> Expression:
        value = self.constant(result) if isinstance(result, str) else result
        return call.decl()(*map(self.constant, texts)) == value

    def _on_variables(
        self, model: z3.ModelRef, variables: Sequence[Expression]
    ) -> Iterator[Expression]:
        for variable in variables:
            if not unicodedata.is_normalized("NFC", text := text_of(model, variable)):
                # Every part of a text in NFC is in NFC, so the shortest other part rules out most.
                while not unicodedata.is_normalized("NFC", text[1:]):
                    text = text[1:]
                while not unicodedata.is_normalized("NFC", text[:-1]):
                    text = text[:-1]
                yield z3.Not(z3.Contains(variable, self.constant(text)))

    def _on_calls(self, model: z3.ModelRef, calls: Sequence[Call]) -> Iterator[Expression]:
        for function, call in calls:
            texts = [text_of(model, argument) for argument in call.children()]
            true, value = function(*texts), model.eval(call, model_completion=True)
            if true != (_spelt(value) if isinstance(true, str) else z3.is_true(value)):
                yield self._fact(call, texts, true)

    def _hints(
        self, model: z3.ModelRef, variables: Sequence[Expression], calls: Sequence[Expression]
    ) -> list[Expression]:
        """That the texts are ASCII, are among those at hand, and are as in this model."""
        parts = (part for call in calls for part in (call, *call.children()) if z3.is_string(part))
        texts = dict.fromkeys([*_USUAL, *(text_of(model, part) for part in parts)])
        at_hand = [*map(self.constant, texts)]
        printable = z3.Star(self._characters(((0x20, 0x7E),)))
        kept = [variable == model.eval(variable, model_completion=True) for variable in variables]
        pairs = zip(variables, kept, strict=True)
        hints = (
            [z3.InRe(variable, printable) for variable in variables],
            [z3.Or(same, *(variable == text for text in at_hand)) for variable, same in pairs],
            kept,
        )
        return [z3.And(*hint, self._context) for hint in hints]
