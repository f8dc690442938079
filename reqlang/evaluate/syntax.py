"""Python syntax trees, put together from templates, and the functions that they compile to.

A template is always a literal of reqlang's own. Every value reaches the code by reference, so
nothing that a user wrote is ever source code. Equal trees are one object, so rules that differ
only in their values are compiled once.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeAlias

from reqlang.language.types import Value

Syntax: TypeAlias = ast.AST
Slots: TypeAlias = list[Value]  # The variables' values, which templates call `slots`.
Compiled: TypeAlias = Callable[[Slots], Value]

_PLACE: dict[str, Any] = {"lineno": 1, "col_offset": 0}


class FunctionWriter:
    """A function of `slots` that is being written."""

    def __init__(self) -> None:
        self._values: list[object] = []
        self._locals = 0

    def refer(self, value: object) -> Syntax:
        """A name for the value."""
        self._values.append(value)
        return _name("value", len(self._values))

    def keep(self, expression: Syntax) -> tuple[Syntax, Syntax]:
        """The expression as it is first computed, and a name for its value from then on."""
        self._locals += 1
        return _assigned(self._locals, expression), _name("local", self._locals)

    def compile(self, template: str, *parts: Syntax) -> Compiled:
        """The template is the function's statements."""
        return _factory(template, parts, len(self._values))(*self._values)


@lru_cache(maxsize=2**14)
def form(template: str, *parts: Syntax) -> Syntax:
    """The expression with the parts for `_0`, `_1` and so on, and all of them for `*_`."""
    filled: Syntax = _fill(_parse(template)[0].value, parts)
    return filled


@lru_cache(maxsize=2**12)
def either(*parts: Any) -> Syntax:
    """`_0 or _1 or …`, for one part or more."""
    return ast.BoolOp(ast.Or(), list(parts), **_PLACE) if len(parts) > 1 else parts[0]


@cache
def _name(prefix: str, number: int) -> Syntax:
    return ast.Name(f"{prefix}{number}", ast.Load(), **_PLACE)


@lru_cache(maxsize=2**14)
def _assigned(number: int, expression: Any) -> Syntax:
    return ast.NamedExpr(ast.Name(f"local{number}", ast.Store(), **_PLACE), expression, **_PLACE)


@cache
def _parse(template: str) -> list[Any]:
    return ast.parse(template).body


def _fill(tree: Any, parts: tuple[Syntax, ...]) -> Any:
    if isinstance(tree, list):
        if tree and isinstance(tree[-1], ast.Starred):
            return list(parts)
        return [_fill(item, parts) for item in tree]
    if isinstance(tree, ast.Name):
        return parts[int(tree.id[1:])] if tree.id[0] == "_" else tree
    if not isinstance(tree, ast.expr | ast.stmt) or isinstance(tree, ast.Constant):
        return tree
    return type(tree)(*[_fill(getattr(tree, field), parts) for field in tree._fields], **_PLACE)


@lru_cache(maxsize=2**12)
def _factory(template: str, parts: tuple[Syntax, ...], values: int) -> Callable[..., Compiled]:
    names = ", ".join(f"value{number + 1}" for number in range(values))
    module: Any = ast.parse(f"def make({names}):\n def evaluate(slots): pass\n return evaluate")
    module.body[0].body[0].body = _fill(_parse(template), parts)
    namespace: dict[str, Any] = {"__builtins__": {"len": len}}
    exec(compile(module, "<rules>", "exec"), namespace)
    make: Callable[..., Compiled] = namespace["make"]
    return make
