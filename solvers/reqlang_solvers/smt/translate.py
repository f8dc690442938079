"""Formulas and terms as Z3's expressions. Importing this loads Z3."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import z3

from reqlang_solvers import strings, terms
from reqlang_solvers.formula import Among, And, Choice, Formula, Node, Not, bottom_up
from reqlang_solvers.masks import circuit, width
from reqlang_solvers.smt.strings import Expression, Strings, text_of
from reqlang_solvers.terms import Comparison, Exact, Number, Term, Variable


def as_array(expressions: Sequence[Expression]) -> Any:
    """For Z3's C functions, which take a tenth of the time of their Python wrappers."""
    return (z3.Ast * len(expressions))(*(expression.as_ast() for expression in expressions))


def _real(expression: Expression) -> Expression:
    return z3.ToReal(expression) if expression.is_int() else expression


class Translator:
    """A choice becomes its binary digits. Names are made of numbers alone."""

    def __init__(self, variables: Iterable[Variable], context: z3.Context) -> None:
        self._context = context
        self._true, self._false = z3.BoolVal(True, context), z3.BoolVal(False, context)
        self._done: dict[Node, Expression] = {}
        self.digits: dict[Choice, list[Expression]] = {}
        self.numbers: dict[Number, Expression] = {}
        self.domains: list[Expression] = []
        self.strings: Strings | None = None
        for variable in variables:
            self._declare(variable)

    def _declare(self, variable: Variable) -> None:
        name = f"v{variable.index}"
        if isinstance(variable, Choice):
            places = range(width(variable.size))
            self.digits[variable] = [z3.Bool(f"{name}_{place}", self._context) for place in places]
            self.domains.append(self._among(variable, variable.everything))
            return
        if isinstance(variable, strings.String):
            self.strings = self.strings or Strings(self._context)
            self.numbers[variable] = z3.String(name, self._context)
            return
        whole, low, high = variable.extent
        number = self.numbers[variable] = (z3.Int if whole else z3.Real)(name, self._context)
        if low is not None:
            self.domains.append(number >= self._constant(low, whole))
        if high is not None:
            self.domains.append(number <= self._constant(high, whole))

    def constants(self) -> list[Expression]:
        """Those of all the variables, for a quantifier to bind."""
        return [*self.numbers.values(), *(d for digits in self.digits.values() for d in digits)]

    def translate(self, root: Node, check: Callable[[], None]) -> Expression:
        """`check` may raise, to stop the work."""
        for node in bottom_up(root, self._done):
            check()
            self._done[node] = self._build(node, [self._done[child] for child in node.children])
        return self._done[root]

    def read(self, model: z3.ModelRef, variable: Variable) -> Exact:
        if isinstance(variable, Choice):
            digits = (model.eval(digit, model_completion=True) for digit in self.digits[variable])
            return sum(z3.is_true(digit) << place for place, digit in enumerate(digits))
        if isinstance(variable, strings.String):
            return strings.numbered(text_of(model, self.numbers[variable]))
        value = model.eval(self.numbers[variable], model_completion=True)
        value = value.approx(40) if z3.is_algebraic_value(value) else value
        top, _, bottom = value.as_string().partition("/")
        return terms.simplest(Fraction(int(Decimal(top)), int(Decimal(bottom or 1))))

    def _build(self, node: Node, children: list[Expression]) -> Expression:
        context = self._context
        match node:
            case Among(choice, mask):
                return self._among(choice, mask)
            case Not():
                return z3.BoolRef(z3.Z3_mk_not(context.ref(), children[0].as_ast()), context)
            case And():
                made = z3.Z3_mk_and(context.ref(), len(children), as_array(children))
                return z3.BoolRef(made, context) if children else self._true
            case Comparison(_, equal):
                return children[0] == 0 if equal else children[0] <= 0
            case Term():
                return self._sum(node)
            case terms.Pick():
                return z3.If(*children)
            case terms.Floor():
                return z3.ToInt(_real(children[0]))
            case strings.Read(variable):
                return self.numbers[variable]
            case strings.Length():
                return z3.Length(children[0])
            case strings.Position():
                return z3.IndexOf(*children, z3.IntVal(0, context))
            case strings.Applied() | strings.StringLiteral() | strings.Characters():
                self.strings = self.strings or Strings(context)
                return self.strings.build(node, children)
        return _ARITHMETIC[type(node)](*children)

    def _among(self, choice: Choice, mask: int) -> Expression:
        return circuit(mask, self.digits[choice], self._true, self._false, self._branch)

    def _branch(self, condition: Expression, then: Expression, otherwise: Expression) -> Expression:
        if then is self._true and otherwise is self._false:
            return condition
        made = z3.Z3_mk_ite(self._context.ref(), condition.ast, then.ast, otherwise.ast)
        return z3.BoolRef(made, self._context)

    def _constant(self, value: Exact, whole: bool) -> Expression:
        # `str` refuses an int of more than 4,300 digits, and `Decimal` does not.
        top, bottom = Decimal(value.numerator), Decimal(value.denominator)
        if whole and bottom == 1:
            return z3.IntVal(f"{top:f}", self._context)
        return z3.RealVal(f"{top:f}/{bottom:f}", self._context)

    def _sum(self, term: Term) -> Expression:
        whole = term.extent.whole
        addends = [self._constant(term.offset, whole)] if term.offset or not term.parts else []
        for part, weight in term.parts:
            value = self.numbers[part] if isinstance(part, Number) else self._done[part]
            if isinstance(part, Formula):
                addends.append(z3.If(value, self._constant(weight, whole), 0))
            else:
                value = value if whole else _real(value)
                addends.append(value if weight == 1 else self._constant(weight, whole) * value)
        return addends[0] if len(addends) == 1 else z3.Sum(addends)


def _floor_quotient(a: Expression, b: Expression) -> Expression:
    # Z3's division rounds down only when the divisor is positive, and by 0 it gives anything.
    if z3.is_int_value(b) and z3.is_true(z3.simplify(b > 0)):
        return a / b
    return z3.If(b > 0, a / b, z3.If(b < 0, -a / -b, 0))


_ARITHMETIC: dict[type[Node], Callable[[Expression, Expression], Expression]] = {
    terms.Product: lambda a, b: a * b,
    terms.Quotient: lambda a, b: z3.If(b == 0, 0, _real(a) / _real(b)),
    terms.FloorQuotient: _floor_quotient,
    terms.Remainder: lambda a, b: a % b,
}
