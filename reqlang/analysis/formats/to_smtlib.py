"""Writing SMT-LIB 2. Symbols are made of numbers, and users' names appear only in comments."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal

from reqlang.analysis.formats.exported import Exported, code_table, comments, first_of_run, is_flag
from reqlang.analysis.space import Space
from reqlang.errors import UnsupportedError
from reqlang.wording import escaped
from reqlang_solvers import strings, terms
from reqlang_solvers.formula import TRUE, Among, And, Choice, Formula, Node, Not, bottom_up, negate
from reqlang_solvers.terms import Comparison, Exact, Number, Operation, Term, Variable

# Characters of an expression that is written out in place, if it has several uses or just one.
_MAX_REPEATED, _MAX_NESTED = 30, 10_000
# SMT-LIB's `div` rounds down only for a positive divisor, and division by 0 may give anything.
_OPERATIONS: dict[type[Node], str] = {
    terms.Product: "(* {0} {1})",
    terms.Quotient: "(let ((a {0}) (b {1})) (ite (= b 0.0) 0.0 (/ a b)))",
    terms.FloorQuotient: (
        "(let ((a {0}) (b {1})) (ite (> b 0) (div a b) (ite (< b 0) (div (- a) (- b)) 0)))"
    ),
    terms.Remainder: "(mod {0} {1})",
    terms.Pick: "(ite {0} {1} {2})",
    terms.Floor: "(to_int {0})",
    strings.Length: "(str.len {0})",
    strings.Position: "(str.indexof {0} {1} 0)",
}


def smtlib_lines(exported: Exported) -> list[str]:
    script = _Script(exported.space, list(exported.requirements.values()))
    lines = [*comments(";", exported.preamble), "(set-logic ALL)"]
    for variable in exported.space.variables:
        lines += script.declaration(variable)
    for title, formula in exported.requirements.items():
        if any(isinstance(n, strings.Applied) and callable(n.function) for n in bottom_up(formula)):
            raise UnsupportedError(
                f"{escaped(title)} cannot be exported: it looks inside text in a way that the "
                "theory of strings cannot say"
            )
        lines += [*comments(";", [title]), *script.assertion(formula)]
    return [*lines, "(check-sat)"]


class _Script:
    def __init__(self, space: Space, roots: Sequence[Formula]) -> None:
        self._space = space
        self._runs = {choice: first_of_run(values) for choice, values in space.meanings.items()}
        self._texts: dict[Node, str] = {}
        self._uses = Counter[Node](roots)
        seen: set[Node] = set()
        for root in roots:
            for node in bottom_up(root, seen):
                seen.add(node)
                self._uses.update(node.children)

    def declaration(self, variable: Variable) -> Iterator[str]:
        symbol, codes = _symbol(variable), ""
        if isinstance(variable, Number):
            whole, low, high = variable.extent
            sort = _sort(variable)
        elif is_flag(values := self._space.meanings[variable]):
            sort, whole, low, high = "Bool", True, None, None
        else:
            run = self._runs[variable]
            sort, whole, low = "Int", True, run or 0
            high = low + variable.size - 1
            if run is None or values[-1] is None:  # Otherwise each value is its own code.
                codes = f"; {code_table(values) if run is None else code_table([None], high)}"
        yield from comments(";", [f"{symbol}: {self._space.names[variable]}{codes}"])
        yield f"(declare-const {symbol} {sort})"
        if low is not None or high is not None:
            yield f"(assert {_between(symbol, low, high, whole)})"

    def assertion(self, root: Formula) -> Iterator[str]:
        """Long parts are defined once and named, so that the work stays linear."""
        for node in bottom_up(root, self._texts):
            text = self._expression(node)
            if len(text) > (_MAX_REPEATED if self._uses[node] > 1 else _MAX_NESTED):
                symbol = f"e{len(self._texts)}"
                yield f"(define-fun {symbol} () {_sort(node)} {text})"
                text = symbol
            self._texts[node] = text
        yield f"(assert {self._texts[root]})"

    def _expression(self, node: Node) -> str:
        match node:
            case Among(choice, mask):
                return self._among(choice, mask)
            case And(operands):
                return _applied("and", [self._texts[operand] for operand in operands], "true")
            case Not(And(operands) as denied) if self._uses[denied] == 1 or denied is TRUE:
                return _applied("or", [self._denial(operand) for operand in operands], "false")
            case Not(operand):
                return f"(not {self._texts[operand]})"
            case Comparison(term, equal):
                zero = _numeral(0, term.extent.whole)
                return f"({'=' if equal else '<='} {self._texts[term]} {zero})"
            case Term():
                return self._sum(node)
            case strings.Read(variable):
                return _symbol(variable)
            case strings.StringLiteral(text):
                return _quoted(text)
            case strings.Characters(ranges):
                each = [f"(re.range {_quoted(chr(a))} {_quoted(chr(b))})" for a, b in ranges]
                return _applied("re.union", each, "re.none")
            case strings.Repeat(_, (part,), least, most):
                once = self._texts[part]
                if most is not None:
                    return f"((_ re.loop {least} {most}) {once})"
                return (
                    f"(re.++ ((_ re.^ {least}) {once}) (re.* {once}))"
                    if least
                    else f"(re.* {once})"
                )
            case strings.Applied(function, parts):
                return f"({function} {' '.join(self._texts[part] for part in parts)})"
        assert isinstance(node, Operation)
        whole = node.extent.whole and not isinstance(node, terms.Floor)
        return _OPERATIONS[type(node)].format(*(self._as(part, whole) for part in node.operands))

    def _denial(self, formula: Formula) -> str:
        if isinstance(formula, Among):
            return self._expression(negate(formula))
        if isinstance(formula, Not) and self._uses[formula] == 1:
            return self._texts[formula.operand]
        return f"(not {self._texts[formula]})"

    def _among(self, choice: Choice, mask: int) -> str:
        symbol = _symbol(choice)
        if is_flag(self._space.meanings[choice]):
            return symbol if mask == 0b10 else f"(not {symbol})"
        first = self._runs[choice] or 0
        runs = re.finditer("1+", f"{mask:b}"[::-1])
        tests = [_between(symbol, first + run.start(), first + run.end() - 1, True) for run in runs]
        return _applied("or", tests, "false")

    def _sum(self, term: Term) -> str:
        whole = term.extent.whole
        addends = []
        for part, weight in term.parts:
            value, factor = self._as(part, whole), _numeral(weight, whole)
            if isinstance(part, Formula):
                addends.append(f"(ite {value} {factor} {_numeral(0, whole)})")
            else:
                addends.append(value if weight == 1 else f"(* {factor} {value})")
        offset = _numeral(term.offset, whole)
        return _applied("+", [*addends, offset] if term.offset else addends, offset)

    def _as(self, part: Node | Number, whole: bool) -> str:
        """The standard never turns an `Int` into a `Real` by itself."""
        text = _symbol(part) if isinstance(part, Number) else self._texts[part]
        return f"(to_real {text})" if not whole and _sort(part) == "Int" else text


def _symbol(variable: Variable) -> str:
    return f"v{variable.index}"


def _sort(part: Node | Number) -> str:
    if isinstance(part, strings.Regex | strings.Characters):
        return "RegLan"
    if isinstance(part, strings.String) or not isinstance(
        part, Formula | Term | Operation | Number
    ):
        return "String"
    if isinstance(part, Term | Operation | Number):
        return "Int" if part.extent.whole else "Real"
    return "Bool"


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^ !#-\[\]-~]", lambda found: f"\\u{{{ord(found[0]):x}}}", text) + '"'


def _applied(function: str, arguments: Sequence[str], neutral: str) -> str:
    if len(arguments) <= 1:
        return arguments[0] if arguments else neutral
    return f"({function} {' '.join(arguments)})"


def _between(symbol: str, low: Exact | None, high: Exact | None, whole: bool) -> str:
    least, most = ([] if end is None else [_numeral(end, whole)] for end in (low, high))
    if low == high:
        return f"(= {symbol} {least[0]})"
    return f"(<= {' '.join([*least, symbol, *most])})"


def _numeral(value: Exact, whole: bool) -> str:
    # `str` refuses an int of more than 4,300 digits, and `Decimal` does not.
    top, bottom = Decimal(abs(value.numerator)), Decimal(value.denominator)
    text = f"{top:f}" if whole else f"{top:f}.0" if bottom == 1 else f"(/ {top:f}.0 {bottom:f}.0)"
    return f"(- {text})" if value < 0 else text
