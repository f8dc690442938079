"""Any rules and any outputs, for one x, by Z3."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from reqlang.engines.problem import Goal, Instance, Nearest, Proposal, Task
from reqlang.engines.residual import Residual, SolverEngine
from reqlang.errors import UnsupportedError
from reqlang.language.types import Labels, NumberType, SeqType, SetType, Type, Value
from reqlang.lowering.symbolic import Tabled, as_amount
from reqlang.lowering.unknowns import Unknowns
from reqlang_solvers.descent import Unbounded
from reqlang_solvers.formula import Choice
from reqlang_solvers.points import Piece, pieces
from reqlang_solvers.reals.distance import Aim
from reqlang_solvers.terms import Variable, term_of


class SmtEngine(SolverEngine):
    def accepts(self, task: Task) -> bool:
        return task != "highest"

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        from reqlang_solvers.reals.least import Open, least
        from reqlang_solvers.reals.nearest import nearest

        lowered, budget = Residual.of(instance).lowered(), instance.budget
        formula, unknowns, variables = lowered.formula, lowered.unknowns, lowered.unknowns.variables
        try:
            with budget.running():
                if isinstance(goal, Nearest):
                    found = nearest(pieces(formula, variables), _aims(unknowns, goal.y), budget)
                else:
                    found = least(Piece(formula, variables), budget)
        except Unbounded as endless:
            is_open = isinstance(endless, Open)
            why = "never reaches its bound" if is_open else "can be as low as one likes"
            raise UnsupportedError(
                f"no y is smallest: {unknowns.name(endless.variable)} {why}"
            ) from None
        if found is None:
            return Proposal(None)
        point, proved = found
        values: list[Value] = [point[variable] for variable in variables]
        return Proposal(unknowns.read(values), proved)


def _aims(unknowns: Unknowns, y: Sequence[Value]) -> dict[Variable, Aim]:
    given = zip(unknowns.values, y, strict=True)
    cells = [cell for output, value in given for cell in _cells(output.type, value)]
    return {v: _aim(v, *cell) for v, cell in zip(unknowns.variables, cells, strict=True)}


def _cells(kind: Type, value: Value) -> Iterator[tuple[Type, Value]]:
    """What each of an output's variables holds."""
    match kind:
        case SeqType(item):
            yield from (cell for entry in value for cell in _cells(item, entry))
        case SetType(Labels() as labels):
            yield from ((kind, code in value) for code in range(labels.size))
        case _:
            yield kind, value


def _aim(variable: Variable, kind: Type, value: Value) -> Aim:
    if not isinstance(variable, Choice):
        return Aim(value, term_of(variable))
    if not isinstance(kind, NumberType):
        return Aim(int(value), None)
    return Aim(value - (kind.low or 0), as_amount(Tabled(variable, range(variable.size))).term)
