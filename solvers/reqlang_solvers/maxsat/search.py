"""The steps of a MaxSAT search, on either solver.

It finds some model and improves it cheaply, so that a timeout has an answer. It then rules out all
but the cheapest models, and last all but the smallest of those.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from reqlang_solvers.formula import Choice, Formula, Not, conjuncts
from reqlang_solvers.maxsat.costs import Tables, Values, combinations, cost_of, cost_tables
from reqlang_solvers.maxsat.presolve import Presolved, presolve
from reqlang_solvers.maxsat.relaxation import Rewritten, relax
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Comparison

_FEW = 60  # So many costs or choices are solved sooner than they are simplified.
_MAX_CORES = 100  # That are dropped from a guess before it is given up.
_MAX_GREEDY = 3000  # Choices.


class IncrementalSolver(Protocol):
    """An incremental solver. A literal is a variable's number, negated by its sign."""

    @property
    def digits(self) -> Mapping[Choice, Sequence[int]]:
        """The literals of each choice's binary digits, lowest first."""

    def literal(self, formula: Formula) -> int: ...

    def all(self, literals: Sequence[int]) -> int:
        """A literal that is equivalent to the conjunction."""

    def require(self, formula: Formula) -> None: ...

    def add_clause(self, literals: Sequence[int]) -> None: ...

    def prefer(self, literals: Sequence[int]) -> None:
        """A hint of which models to try first."""

    def solve(self, assumed: Sequence[int]) -> bool: ...

    def values(self) -> Values:
        """The model, after `solve` found one."""

    def core(self) -> list[int]:
        """Assumptions that cannot hold together, after `solve` found no model."""

    def keep_cheapest(self, penalties: Mapping[int, int], found: Callable[[], object]) -> None:
        """Rule out every model whose true literals have more than the least total penalty.

        Penalties are positive, and there is a model. `found` is called at models on the way.
        """

    def interrupt(self) -> None: ...


def maximise_with(
    make_solver: Callable[[Sequence[Choice], Budget], IncrementalSolver],
    formula: Formula,
    choices: Sequence[Choice],
    factors: Sequence[Factor],
    weights: Sequence[int] | None,
    budget: Budget,
    failure: type[Exception] = GaveUp,
) -> Optimum | None:
    """It counts as one solver call. `failure` is what the solver raises when it cannot go on."""
    running: list[IncrementalSolver] = []
    answers: list[list[int]] = []

    def work() -> None:
        problem = Presolved(formula, choices, factors)
        if len(choices) > _FEW:
            problem = presolve(formula, choices, factors, weights, budget.check)
        tables = cost_tables(problem.factors, weights, budget.check)
        search = _MaxSatSearch(make_solver(problem.choices, budget), problem, tables, budget)
        running.append(search.solver)
        try:
            search.run()
        finally:
            running.clear()  # Freed in this thread, Z3's destructors cannot swallow a Ctrl-C.
            if search.best is not None:
                answers.append(problem.restore([search.best[c] for c in problem.choices], choices))

    def interrupt() -> None:
        for solver in running:
            solver.interrupt()

    try:
        budget.call(work, interrupt)
    except (GaveUp, failure) as error:
        if not answers:
            raise GaveUp(str(error)) from error
        return Optimum(answers[0], proved=False)
    return Optimum(answers[0]) if answers else None


class _MaxSatSearch:
    """`best` is the best model so far, however the search ends."""

    def __init__(
        self, solver: IncrementalSolver, problem: Presolved, tables: Tables, budget: Budget
    ) -> None:
        self.solver = solver
        self.best: Values | None = None
        self._cost = 0
        self._formula, self._choices = problem.formula, problem.choices
        self._tables = tables
        self._budget = budget
        self._indicators: dict[tuple[Choice, int], int] = {}

    def run(self) -> None:
        self.solver.require(self._formula)
        alone = {c: self._tables.get((c,), [0]).index(0) for c in self._choices}
        self.solver.prefer(self._literals(alone.items()))
        if not self._try([]):
            return
        if self._tables:
            self.solver.keep_cheapest(self._penalties(self._rewrite()), self._found)
            if not self._try([]):
                raise GaveUp("the solver lost the optimum")
            assert self.best is not None
            if not self.solver.solve([-self.solver.all(self._literals(self.best.items()))]):
                return
        self._keep_smallest()

    def _try(self, assumed: Sequence[int]) -> bool:
        if satisfiable := self.solver.solve(assumed):
            self._found()
        return satisfiable

    def _found(self) -> Values:
        values = self.solver.values()
        cost = cost_of(self._tables, values)
        if self.best is None or cost <= self._cost:
            self.best, self._cost = values, cost
        return values

    def _literals(self, pairs: Iterable[tuple[Choice, int]]) -> list[int]:
        """The literals that give these choices these values."""
        return [
            digit if value >> place & 1 else -digit
            for choice, value in pairs
            for place, digit in enumerate(self.solver.digits[choice])
        ]

    def _indicator(self, pair: tuple[Choice, int]) -> int:
        if pair not in self._indicators:
            self._indicators[pair] = self.solver.all(self._literals([pair]))
        return self._indicators[pair]

    def _rewrite(self) -> Rewritten:
        # A count or a joint factor makes even a few weights compete.
        coupled = any(len(scope) > 1 for scope in self._tables) or any(
            isinstance(rule.operand if isinstance(rule, Not) else rule, Comparison)
            for rule in conjuncts(self._formula)
        )
        if sum(len(costs) - 1 for costs in self._tables.values()) * (4 if coupled else 1) > _FEW:
            relaxation = relax(self._formula, self._choices, self._tables, self._budget.check)
            if relaxation is not None:
                if not self._approach(relaxation.guess):
                    self._greedy(relaxation.guess)
                return relaxation.rewrite(self._cost)
        return Rewritten({scope: list(costs) for scope, costs in self._tables.items()}, [], [])

    def _approach(self, guess: Values) -> bool:
        """Find a model near the guess, and say whether the guess was a model as it stood."""
        assumed = self._literals(guess.items())
        self.solver.prefer(assumed)
        for dropped in range(_MAX_CORES):
            if self._try(assumed):
                return not dropped and len(guess) == len(self._choices)
            core = set(self.solver.core())
            assumed = [literal for literal in assumed if literal not in core]
        return False

    def _greedy(self, guess: Values) -> None:
        """Give each choice its cheapest value if that still can be, the surest ones first."""
        alone = {scope[0]: costs for scope, costs in self._tables.items() if len(scope) == 1}
        cheapest = [(choice, costs.index(0)) for choice, costs in alone.items()]
        cheapest.sort(key=lambda pair: (guess.get(pair[0]) != pair[1], -max(alone[pair[0]])))
        current = self.best
        assumed: list[int] = []
        assert current is not None
        for choice, value in cheapest[:_MAX_GREEDY]:
            literals = self._literals([(choice, value)])
            if current[choice] != value:
                if not self.solver.solve(assumed + literals):
                    continue
                current = self._found()
            assumed += literals

    def _penalties(self, rewritten: Rewritten) -> Counter[int]:
        solver = self.solver
        penalties: Counter[int] = Counter()
        for rule in rewritten.required:
            solver.require(rule)
        for formula, cost in rewritten.extra:
            penalties[solver.literal(formula)] += cost
        impossible: set[tuple[Choice, int]] = set()
        for scope, costs in rewritten.tables.items():
            for combination, entry in zip(combinations(scope), costs, strict=True):
                self._budget.check()
                pairs = list(zip(scope, combination, strict=True))
                if entry == 0 or not impossible.isdisjoint(pairs):
                    continue
                literals = [self._indicator(pair) for pair in pairs]
                if entry is not None:
                    penalties[solver.all(literals)] += entry
                    continue
                solver.add_clause([-literal for literal in literals])
                if len(pairs) == 1:
                    impossible.update(pairs)
        return penalties

    def _keep_smallest(self) -> None:
        """Settle the digits in order. Runs of zeros are tried in strides that double."""
        solver = self.solver
        places = [(c, p) for c in self._choices for p in reversed(range(len(solver.digits[c])))]
        zeros = [-solver.digits[choice][place] for choice, place in places]
        solver.prefer(zeros)
        stride = 1
        for at, (choice, place) in enumerate(places):
            assert self.best is not None
            while self.best[choice] >> place & 1:
                if solver.solve(zeros[at : at + stride]):
                    self.best, stride = solver.values(), stride * 2
                elif stride > 1:
                    stride //= 2
                else:
                    break
            solver.add_clause([-zeros[at] if self.best[choice] >> place & 1 else zeros[at]])
