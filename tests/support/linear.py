"""Random linear rules over reals, with their meaning in fractions and their least cost by SciPy."""

import itertools
import math
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

TESTS = {">=": lambda gap: gap >= 0, ">": lambda gap: gap > 0, "==": lambda gap: gap == 0}
WEIGHTS = ["0", "0", "1", "1", "-1", "-1", "2", "-3", "0.5", "-0.3", "7"]


def exact(double):
    return Fraction(repr(float(double)))


class Rules:
    """Clauses of comparisons over `size` outputs and one input x, which shifts some bounds."""

    def __init__(self, random, size, clauses, widest=1, equalities=0):
        self.size = size
        self.ranges = [random.choice([None, None, (-20, 25)]) for _ in range(size)]
        self.clauses = [
            [
                self._atom(random, random.choice([">=", ">"]))
                for _ in range(random.randint(1, widest))
            ]
            for _ in range(clauses)
        ]
        planted = [random.randint(-99, 99) / 100 for _ in range(size)]  # So that decimals will do.
        for weights, *_ in [self._atom(random, "==") for _ in range(equalities)]:
            total = np.dot([*map(float, weights)], planted)
            self.clauses.append([(weights, 0, f"{total:.3f}", "==")])

    def _atom(self, random, sign):
        weights = [random.choice(WEIGHTS) for _ in range(self.size)]
        weights[random.randrange(self.size)] = random.choice(["1", "-1"])
        return weights, random.choice([0, 0, 1]), f"{random.uniform(-8, 8):.3f}", sign

    @property
    def text(self):
        lines = ["input x: real"]
        for at, ends in enumerate(self.ranges):
            lines.append(f"output y{at}: real" + (f" in {ends[0]}..{ends[1]}" if ends else ""))
        for number, clause in enumerate(self.clauses):
            atoms = [
                " + ".join(f"({weight}) * y{at}" for at, weight in enumerate(weights))
                + f" {sign} {shift} * x + ({bound})"
                for weights, shift, bound, sign in clause
            ]
            lines.append(f"rule r{number}: " + " or ".join(atoms))
        return "\n".join(lines)

    def hold(self, x, y):
        def holds(weights, shift, bound, sign):
            total = sum(Fraction(weight) * exact(v) for weight, v in zip(weights, y, strict=True))
            return TESTS[sign](total - shift * exact(x) - Fraction(bound))

        inside = all(not e or e[0] <= v <= e[1] for e, v in zip(self.ranges, y, strict=True))
        return inside and all(any(holds(*atom) for atom in clause) for clause in self.clauses)

    def least_cost(self, x, y):
        """Infinite where nothing is feasible."""
        one = np.eye(self.size)
        bounds = [ends or (None, None) for ends in self.ranges] + [(0, None)] * self.size
        least = math.inf
        for atoms in itertools.product(*self.clauses):
            rows, limits = [*np.block([[one, -one], [-one, -one]])], [*y, *-np.array(y)]
            for weights, shift, bound, sign in atoms:
                for side in (-1, 1) if sign == "==" else (-1,):
                    rows.append([side * float(weight) for weight in weights] + [0] * self.size)
                    limits.append(side * (shift * x + float(bound)))
            best = linprog([0] * self.size + [1] * self.size, rows, limits, bounds=bounds)
            least = min(least, best.fun) if best.status == 0 else least
        return least


def assert_least(cost, least):
    assert abs(cost - least) <= 1e-6 * max(1, least)
