"""The engines' answers for one x, in reqlang's own values."""

from reqlang.core import search
from reqlang.core.arguments import sequence_lengths
from reqlang.engines.problem import Instance, Problem
from reqlang.evaluate.rule_file import RuleFile


class Search:
    def __init__(self, program, engine, x=(), timeout=None, length=None):
        problem = Problem(RuleFile(program), engine, timeout)
        self.instance = Instance(problem, x, sequence_lengths(program.outputs, length))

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
