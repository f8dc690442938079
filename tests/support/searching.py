"""The engines' answers for one x, in reqlang's own values."""

from reqlang.core import search
from reqlang.engines.problem import Instance, Problem
from reqlang.evaluate.constraint import RuleFile
from reqlang.lowering.unknowns import lengths_of


class Search:
    def __init__(self, program, engine, x=(), timeout=None, length=None):
        problem = Problem(RuleFile(program), engine, timeout)
        self.instance = Instance(problem, x, lengths_of(program.outputs, length))

    @property
    def solver_calls(self):
        return self.instance.budget.calls

    def best(self, goal=None):
        return search.repair(self.instance, goal)

    def feasible(self, limit):
        return search.ascending(self.instance, limit)

    def count(self):
        return search.count(self.instance)

    def satisfiable(self, rules):
        return search.satisfiable(self.instance, rules)
