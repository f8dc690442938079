"""Any rules and any outputs, for one x, by Z3. Importing this loads Z3."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from reqlang.errors import UnsupportedError
from reqlang.language.types import Labels, NumberType, SeqType, SetType, Type, Value
from reqlang.search.goals import Minimum, Nearest, Proposal
from reqlang.search.symbolic import Tabled, as_amount
from reqlang.search.unknowns import Unknowns
from reqlang_solvers.descent import Unbounded
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.points import Piece, pieces
from reqlang_solvers.reals.distance import Aim
from reqlang_solvers.reals.least import Open, least
from reqlang_solvers.reals.nearest import nearest
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Variable, term_of


def solve(
    formula: Formula, unknowns: Unknowns, goal: Minimum | Nearest, budget: Budget
) -> Proposal:
    variables = unknowns.variables
    try:
        with budget.running():
            if isinstance(goal, Minimum):
                found = least(Piece(formula, variables), budget)
            else:
                found = nearest(pieces(formula, variables), _aims(unknowns, goal.y), budget)
    except GaveUp:
        return Proposal(None, "undecided", optimal=False)
    except Unbounded as endless:
        why = (
            "never reaches its bound" if isinstance(endless, Open) else "can be as low as one likes"
        )
        raise UnsupportedError(
            f"no y is smallest: {unknowns.name(endless.variable)} {why}"
        ) from None
    if found is None:
        return Proposal(None, "infeasible")
    point, proved = found
    values: list[Value] = [point[variable] for variable in variables]
    return Proposal(unknowns.read(values), "found", proved)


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
