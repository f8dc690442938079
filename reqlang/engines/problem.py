"""A constraint with what searching it needs, and one x of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from reqlang.data.columns import Array, TableRows, stored_rows
from reqlang.data.flatten import Keys
from reqlang.engines.nearest import Nearest
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import Constraint, Verdicts, Y
from reqlang.evaluate.function import PythonFunction
from reqlang.evaluate.prices import Pricing
from reqlang.evaluate.rule_file import NOT_FOR_NESTED, RuleFile
from reqlang.io.rule_files import compile_program
from reqlang.language.program import Cost, Program
from reqlang.language.shapes import given_row
from reqlang.language.sizing import sized, table_of, with_rows
from reqlang.language.types import (
    Field,
    NumberType,
    RowType,
    SeqType,
    SetType,
    item_of,
)
from reqlang.lowering.split import InputParts
from reqlang.scores.layout import MAX_CHOICE, Layout, item_space
from reqlang.scores.scores import ScoreReader
from reqlang.scores.weights import Highest
from reqlang.wording import listed, named
from reqlang_grammar import Sources
from reqlang_solvers.forks import import_before_forks
from reqlang_solvers.kernels import compile_all
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.solver import Budget

EngineName: TypeAlias = Literal["auto", "enumerate", "diagram", "milp", "sat", "z3"]

# The smallest y, the nearest to the model's, the cheapest under other costs, the highest score,
# the cheapest of those with the highest score, or all of them.
Task: TypeAlias = Literal["minimum", "nearest", "cheapest", "highest", "scored", "list"]

# What a repair imports when it first needs it.
ON_DEMAND = (
    "hashlib",
    "numpy.ma",
    "reqlang.lowering.linear",
    "reqlang_solvers.maxsat.rc2",
    "reqlang_solvers.maxsat.with_z3",
    "reqlang_solvers.milp.cheapest",
    "reqlang_solvers.reals.cheapest",
    "reqlang_solvers.reals.least",
)
_KEPT_SIZES = 32
_VERSION = 3  # Of pickles.
_WITHOUT_INCLUDES = 2  # Written where it will do, so that earlier releases can read it.
_FEW_NUMBERS = 128  # An int with more values is better left to arithmetic, unless it has scores.

E = TypeVar("E")
Goal: TypeAlias = Highest | Nearest | None  # `None` is the smallest feasible y.


class Problem:
    """A constraint, with what searching it needs. It holds no solver, so threads may share it.

    Text and dates are fixed, so engines see them as further inputs. So are outputs without a cost,
    if there are `costs`.
    """

    def __init__(
        self,
        constraint: Constraint,
        engine: EngineName = "auto",
        timeout: float | None = None,
        costs: tuple[Cost, ...] = (),
    ) -> None:
        import_before_forks(*ON_DEMAND)
        self.constraint = constraint
        self.engine = engine
        self.timeout = timeout
        self.costs = costs
        priced = {cost.output.name for cost in self.costs}
        self.fixed = [
            at
            for at, output in enumerate(constraint.outputs)
            if (output.name not in priced if priced else not item_of(output.type).repairable)
        ]
        self.outputs = [o for at, o in enumerate(constraint.outputs) if at not in self.fixed]
        self.scores = ScoreReader(constraint.outputs, constraint.labels)
        self._score_readers = {constraint.outputs: self.scores}
        self.layout = self.score_reader(tuple(self.outputs)).layout
        self.engines: dict[object, Any] = {}  # Each is made on first use, and keeps its caches.
        self.selected: dict[Task, list[Any]] = {}  # The engines that accept each.
        self.conflicts: dict[Hashable, tuple[str, ...]] = {}
        # Where the outputs stand for a whole batch: the row of each item. Ties go row by row.
        self.owners: Sequence[Array] = ()
        self.dataset_rules = constraint.program.enforced if isinstance(constraint, RuleFile) else ()
        self.is_nested = isinstance(constraint, RuleFile) and bool(constraint.nested_outputs)
        # The input tables whose rows an output names.
        self.tables = list({r.name: r for o in constraint.outputs if (r := given_row(o.type))})
        self._sized = lru_cache(_KEPT_SIZES)(self._for_sizes) if self.tables else None

    def given(self, x: Any) -> Problem:
        """The problem of one x. A search sees only the sizes of its tables, and no row."""
        if not self.is_nested:
            return self
        rules, searched = self.rule_file(), self
        keys = {name: own for name, own in rules.tables(x).items() if own and name in self.tables}
        if self._sized is not None and len(keys) == len(self.tables):
            searched = self._sized(*(len(keys[name].values) for name in self.tables))
        return _ForOneX(searched, rules.given(x, searched.rule_file()), self, keys)

    def _for_sizes(self, *sizes: int) -> Problem:
        written = self.rule_file()
        rules = RuleFile(sized(written.program, dict(zip(self.tables, sizes, strict=True))))
        rules.queries, rules.row_evaluator = written.queries, written.row_evaluator
        return Problem(rules, self.engine, self.timeout)

    @property
    def scored_table(self) -> str:
        """The input table whose rows have one score each."""
        outputs = self.constraint.outputs
        if len(outputs) != 1 or not self.tables:
            raise DataError("`score_column` needs one output, which names rows of an input table")
        return self.tables[0]

    def state(self) -> dict[str, Any]:
        """What a pickle holds: plain data, from which the rules are compiled again."""
        constraint = self.constraint
        if isinstance(constraint, PythonFunction):
            return {
                "version": _WITHOUT_INCLUDES,
                "function": constraint.function,
                "labels": constraint.members,
            }
        program = self.rule_file().program
        return {
            "version": _VERSION if program.sources.links else _WITHOUT_INCLUDES,
            **program.sources.to_dict(),
            "tables": {table.name: stored_rows(table).columns for table in program.tables},
            "engine": self.engine,
            "timeout": self.timeout,
            "dataset_rules": not program.left_out,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Problem:
        if state["version"] > _VERSION:
            raise UnsupportedError("this verifier was pickled by a later release; upgrade reqlang")
        if "function" in state:
            return cls(PythonFunction(state["function"], state["labels"]))
        tables = {name: TableRows(rows) for name, rows in state["tables"].items()}
        sources = Sources.from_dict(state)
        program = compile_program(sources.root, tables, sources.included)
        if not state.get("dataset_rules", True):
            program = program.without_dataset_rules()
        return cls(RuleFile(program), state["engine"], state["timeout"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Problem.restored, (self.state(),)

    def prepare(self) -> None:
        if isinstance(self.constraint, RuleFile):
            _ = self.constraint.row_evaluator, self.constraint.column_evaluator
            if self.constraint.labels is None or self.engine != "auto" or self.widest_int:
                for module in ON_DEMAND:
                    import_module(module)
                compile_all()

    def score_reader(self, outputs: tuple[Field, ...]) -> ScoreReader:
        """For the scores of just these outputs."""
        if outputs not in self._score_readers:
            self._score_readers[outputs] = ScoreReader(outputs, None)
        return self._score_readers[outputs]

    def refuse_nested(self, what: str) -> None:
        if self.is_nested:
            raise UnsupportedError(f"{what} {NOT_FOR_NESTED}")

    def refuse_dataset_rules(self, what: str) -> None:
        """For whatever answers only some rows at a time, and so cannot enforce them."""
        if self.dataset_rules:
            names = listed(named(rule.name) for rule in self.dataset_rules)
            raise UnsupportedError(
                f"{what} answers only some rows at a time, so it cannot enforce the data set "
                f"{'rules' if self.dataset_rules[1:] else 'rule'} {names}; to leave those out, "
                "load with `dataset_rules=False`, or pass --no-dataset-rules"
            )

    def rule_file(self, what: str = "this") -> RuleFile:
        if not isinstance(self.constraint, RuleFile):
            raise UnsupportedError(f"{what} needs a rule file, and not a Python function")
        return self.constraint

    @cached_property
    def program(self) -> Program:
        """The program as engines see it."""
        program = self.rule_file().program
        inputs = program.inputs + tuple(program.outputs[at] for at in self.fixed)
        outputs = tuple(output for output in program.outputs if output not in inputs)
        return replace(program, inputs=inputs, outputs=outputs)

    @cached_property
    def repairing(self) -> Problem:
        """The problem of repairing an answer, which alone heeds the `repair` statements."""
        costs = self.constraint.program.costs if isinstance(self.constraint, RuleFile) else ()
        if costs == self.costs:
            return self
        return Problem(self.constraint, self.engine, self.timeout, costs)

    @cached_property
    def unfixed(self) -> Problem:
        """The same search, for rules whose inputs include the fixed outputs."""
        rules = RuleFile(self.program)
        rules.queries = self.constraint.queries
        return Problem(rules, self.engine, self.timeout, self.costs)

    @cached_property
    def pricing(self) -> Pricing:
        return Pricing(replace(self.program, costs=self.costs))

    @cached_property
    def nearest_task(self) -> Task:
        """That of a repair without scores or missing numbers."""
        if not isinstance(self.constraint, RuleFile) or self.is_one_value:
            return "nearest"  # Every measure finds the same single value nearest.
        steps = any(item_of(output.type).places is not None for output in self.outputs)
        return "nearest" if self.pricing.is_plain and not steps else "cheapest"

    @cached_property
    def input_parts(self) -> InputParts:
        return InputParts(self.program, lambda: self.rule_file().column_evaluator)

    @cached_property
    def without_rules(self) -> Problem:
        """For finding the model's own answer, where that takes a search."""
        free = RuleFile(replace(self.program, inputs=(), rules=(), assumptions=(), costs=()))
        return Problem(free, "auto", self.timeout)

    @cached_property
    def is_one_value(self) -> bool:
        """Whether a search is for just one label or whole number."""
        match [output.type for output in self.outputs]:
            case [SetType() | SeqType() | NumberType(whole=False)]:
                return False
            case kinds:
                return len(kinds) == 1

    @cached_property
    def has_no_value(self) -> bool:
        """Whether an output must name a row of an empty table. No rule is to blame then."""
        kinds = (output.type for output in self.outputs)
        needed = (k.item if isinstance(k, SeqType) and k.bounds[0] > 0 else k for k in kinds)
        return any(isinstance(kind, RowType) and not kind.size for kind in needed)

    @cached_property
    def widest_int(self) -> float:
        """The most values that any one number can take."""
        spaces = map(item_space, self.outputs)
        return max((np.inf if s is None else s.size * s.is_number for s in spaces), default=0)

    def is_finite(self, task: Task) -> bool:
        """Whether the outputs are searched as choices, rather than as numbers."""
        insisted = task == "highest" or self.engine in ("enumerate", "diagram", "sat")
        return self.widest_int <= (MAX_CHOICE if insisted else _FEW_NUMBERS)

    def lengths_of(
        self, y: Y | None, raw: object = None, among: Sequence[Field] | None = None
    ) -> tuple[int, ...] | None:
        """Those of the sequences to search, or `among` these. `None` if a bad answer hides one."""
        if self.constraint.labels is not None:
            return ()
        lengths = []
        for at, output in enumerate(self.constraint.outputs):
            if isinstance(output.type, SeqType) and output in (among or self.outputs):
                length = output.type.length
                if length is None and y is not None:
                    length = len(y[at])
                if length is None:
                    length = self.rule_file().answer_reader.length(raw, at)
                if length is None or not output.type.admits(length):
                    return None
                lengths.append(length)
        return tuple(lengths)

    def in_order(self, variables: list[E]) -> list[E]:
        """A solver's variables, one for each part of y, in the order that settles ties."""
        if len(self.owners) < 2:
            return variables
        return [variables[at] for at in np.argsort(np.concatenate(self.owners), kind="stable")]

    def engine_of(self, kind: Callable[[Problem], E]) -> E:
        engine: E = self.engines.get(kind) or self.engines.setdefault(kind, kind(self))
        return engine


class _ForOneX(Problem):
    """It shares all but its slots with the problem that it stands for, caches included."""

    __slots__ = ("_keys", "_searched", "_written", "constraint")

    def __init__(
        self, searched: Problem, rules: RuleFile, written: Problem, keys: Mapping[str, Keys]
    ) -> None:
        self.__dict__ = searched.__dict__
        self.constraint, self._searched, self._written, self._keys = rules, searched, written, keys

    def given(self, x: Any) -> Problem:
        return self

    @property
    def repairing(self) -> Problem:
        return _ForOneX(self._searched.repairing, self.rule_file(), self._written, self._keys)

    def engine_of(self, kind: Callable[[Problem], E]) -> E:
        return self._searched.engine_of(kind)

    @property
    def scores(self) -> ScoreReader:  # type: ignore[override]
        """Scores may come by key."""
        tables = {name: table_of(name, keys.members) for name, keys in self._keys.items()}
        outputs = self._written.constraint.outputs
        return self._searched.scores.relabelled([with_rows(o.type, tables) for o in outputs])


class Instance:
    """One x, with one time budget for all that is asked about it. For one thread at a time.

    It remembers each verdict, so that no pair is evaluated twice. `lengths` are those of the
    sequences to search. `answer` is the model's, whose text and dates stay as they are.
    """

    def __init__(
        self,
        problem: Problem,
        x: Any,
        lengths: tuple[int, ...] = (),
        answer: Y | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.problem = problem
        self.x = x
        self.lengths = lengths
        self.answer = answer
        self.budget = budget or Budget(problem.timeout)
        self.known: dict[Y, Verdicts] = {}
        self.queries = 0
        self.incumbents: list[Y] = []  # Feasible, and better than nothing if the time runs out.
        self.residual: Any = None  # The rules as a solver has them for this x.

    def verdicts(self, y: Y) -> Verdicts:
        found = self.known.get(y)
        if found is None:
            self.queries += 1
            found = self.known[y] = self.problem.constraint.ask(self.x, y)
        return found

    def add_incumbent(self, searched: Y) -> None:
        self.incumbents.append(self.whole(searched))

    @property
    def fixed(self) -> list[Any]:
        """The values of the outputs that are never altered."""
        return [self.answer[at] for at in self.problem.fixed] if self.answer else []

    @property
    def inputs(self) -> list[Any]:
        """The values of the inputs of `Problem.program`."""
        return [*self.x, *self.fixed]

    def searched(self, y: Y) -> Y:
        """The parts of a whole y that engines see."""
        fixed = self.problem.fixed
        return tuple([value for at, value in enumerate(y) if at not in fixed]) if fixed else y

    def whole(self, searched: Y) -> Y:
        if not self.problem.fixed:
            return searched
        y = list(searched)
        for at, value in zip(self.problem.fixed, self.fixed, strict=True):
            y.insert(at, value)
        return tuple(y)

    def keeps_fixed_parts(self, y: Y) -> bool:
        """Whether y has the answer's lengths, and its values for all that may not change."""
        return self.problem.lengths_of(y) == self.lengths and self.whole(self.searched(y)) == y

    def nearest(self) -> Nearest:
        """The goal of changing the answer least, over what engines see. Raises `BadWeight`."""
        assert self.answer is not None
        problem, y = self.problem, self.searched(self.answer)
        if not problem.costs and problem.nearest_task == "nearest":
            return Nearest(y)
        prices = problem.pricing.prices(self.inputs, y)
        if all(all(price.weights) for price in prices):
            return Nearest(y, None if problem.nearest_task == "nearest" else prices)
        filled = (tuple(i or 0 for i in v) if isinstance(v, Sequence) else v for v in y)
        return Nearest(tuple(0 if v is None else v for v in filled), prices)

    def weights(self, goal: Goal) -> tuple[Layout, Array | None]:
        """A goal over finite outputs as weights, or `None` where their order alone decides."""
        if isinstance(goal, Highest) and goal.layout is not None:
            return goal.layout, np.asarray(goal.weights)
        layout = self.problem.layout(self.lengths, ())
        if isinstance(goal, Highest):  # Ranks order one label as its scores do, at any size.
            return layout, np.unique(goal.weights, return_inverse=True)[1].astype(np.float64)
        return layout, None if goal is None else goal.weights(layout)
