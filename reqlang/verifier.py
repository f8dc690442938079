"""`Verifier`, whose methods check their arguments and delegate."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from reqlang.core import batch, functions, listing, options, pairs, single
from reqlang.core.batch_results import BatchResult
from reqlang.core.enumeration import listable
from reqlang.core.oracle import FunctionOracle, Oracle
from reqlang.core.queries import Queries
from reqlang.core.results import Check, Result, Sample, rejection
from reqlang.data.columns import Mask
from reqlang.data.frames import records
from reqlang.data.tables import stored_rows
from reqlang.errors import DataError, UnsupportedError
from reqlang.io.tables import fill_tables
from reqlang.language.checker import check
from reqlang.language.program import Program
from reqlang.search.searcher import Engine
from reqlang.wording import counted, given
from reqlang_grammar import Source
from reqlang_solvers.forks import import_before_forks

if TYPE_CHECKING:
    from reqlang.analysis.results import Diff, Finding, Proof
    from reqlang.validation.audit import Audit
    from reqlang.validation.report import Report

Strategy: TypeAlias = Literal["best", "minimum"]
OnReject: TypeAlias = Literal["raise", "mark"]

# What a repair imports when it first needs it.
_ON_DEMAND = (
    "hashlib",
    "numpy.ma",
    "reqlang.search.numeric.general",
    "reqlang.search.numeric.linear",
    "reqlang_solvers.maxsat",
    "reqlang_solvers.smt_optimum",
)


class Verifier:
    """Stands behind a model, and lets only feasible outputs through.

    Make one with `load`, `loads` or `from_function`. It can be pickled, shared between threads,
    and used after a fork.
    """

    def __init__(self, judge: Oracle | FunctionOracle) -> None:
        self._judge = judge
        self._batches: Any = pairs if isinstance(judge, Oracle) else functions

    @property
    def queries(self) -> Queries:
        """Running totals of oracle queries and of solver calls."""
        return self._judge.queries

    @property
    def labels(self) -> tuple[Any, ...]:
        """The K labels in declared order, for an output of one label."""
        return tuple(listable(self._judge.labels, "`labels`").members)

    @property
    def program(self) -> Program:
        """The typed program, for reqlang's own use. Its form may change."""
        return self._oracle("this").program

    def check(self, x: object, y: object = None) -> Check:
        """c(x, y). The answer is true or false, and `str()` of it explains."""
        return single.check(self._judge, x, y)

    def verify(
        self,
        x: object,
        y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        candidates: Iterable[object] | None = None,
        labels: object = None,
        transitions: object = None,
        factors: object = None,
        strategy: Strategy = "best",
        on_reject: OnReject = "raise",
    ) -> Result:
        """Keep the model's answer if it is feasible, and otherwise repair or reject it.

        The answer is `y`, the first of `candidates`, or the output with the highest score.
        `factors` are pairs of (positions, table), which add to the score of a sequence.
        """
        if strategy != "best" or on_reject != "raise":
            options.policy(strategy, on_reject)
        offer = options.offer(scores, probs, labels, transitions, None, factors)
        minimum = strategy == "minimum"
        if candidates is None:
            result = single.verify(self._judge, x, y, offer, minimum)
        elif offer is None:
            result = single.verify_candidates(self._judge, x, y, candidates, minimum)
        else:
            what = "factors" if offer.scores is None else offer.what
            raise DataError(f"`candidates` are tried in their own order: leave out `{what}`")
        if result.reason is not None and on_reject == "raise":
            raise rejection(result)
        return result

    def minimum(self, x: object, *, length: int | None = None) -> Any:
        """The smallest feasible y. Raises `Rejected` if there is none."""
        return listing.minimum(self._judge, x, options.amount("length", length))

    def feasible(
        self, x: object, *, length: int | None = None, limit: int | None = None
    ) -> list[Any]:
        """The feasible y, ascending."""
        length, limit = options.amount("length", length), options.amount("limit", limit)
        return listing.feasible(self._judge, x, length, limit)

    def count(self, x: object, *, length: int | None = None) -> int:
        """How many y are feasible."""
        return listing.count(self._judge, x, options.amount("length", length))

    def check_batch(self, X: object, Y: object = None) -> Mask:
        """c(xᵢ, yᵢ) for each row."""
        feasible: Mask = self._batches.check_batch(self._judge, X, Y)
        return feasible

    def mask(self, X: object) -> Mask:
        """c(xᵢ, k) for each row and label."""
        table: Mask = self._batches.mask(self._judge, X)
        return table

    def sample(self, X: object, Y: object) -> Sample:
        """The masks that learning needs, for at most K·|S₁| + |S₀| queries."""
        found: Sample = self._batches.sample(self._judge, X, Y)
        return found

    def verify_batch(
        self,
        X: object,
        Y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        labels: object = None,
        lengths: object = None,
        transitions: object = None,
        factors: object = None,
        strategy: Strategy = "best",
        on_reject: OnReject = "raise",
    ) -> BatchResult:
        """`verify` for each row, with the same answers."""
        options.policy(strategy, on_reject)
        arguments = (
            options.offer(scores, probs, labels, transitions, lengths, factors),
            strategy == "minimum",
        )
        if isinstance(self._judge, Oracle):
            results = batch.verify_batch(self._judge, X, Y, *arguments)
        else:
            results = functions.verify_batch(self._judge, X, Y, *arguments)
        if on_reject == "raise" and not results.ok.all():
            row = int(results.ok.argmin())
            raise rejection(results[row], row)
        return results

    def audit(
        self,
        X: object,
        truth: object,
        Y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        labels: object = None,
        lengths: object = None,
        transitions: object = None,
        strategy: Strategy = "best",
        confidence: float = 0.95,
    ) -> Audit:
        """The model's 0-1 error before and after `verify_batch`, given the true outputs."""
        from reqlang.validation import auditing

        auditing.check_arguments(self._judge, truth, confidence)
        if isinstance(self._judge, FunctionOracle) and X is not None:
            X = records(X)  # It is read twice.
        answers = self.verify_batch(
            X,
            Y,
            scores=scores,
            probs=probs,
            labels=labels,
            lengths=lengths,
            transitions=transitions,
            strategy=strategy,
            on_reject="mark",
        )
        if isinstance(self._judge, Oracle):
            return auditing.audit_rules(self._judge, answers, truth, confidence)
        return auditing.audit_function(self._judge, answers, X, truth, confidence)

    def wrap(
        self,
        model: Callable[[Any], object],
        *,
        output: Literal["label", "scores", "probs"] = "label",
        labels: object = None,
    ) -> Callable[[Any], Any]:
        """The verified model: a callable of x that returns a feasible y, or raises `Rejected`."""
        options.choice("output", output, ("label", "scores", "probs"))
        if not callable(model):
            raise DataError(f"`model` must be a callable of x, got {given(model)}")
        return _Verified(self, model, "y" if output == "label" else output, options.lasting(labels))

    def validate(self, data: Any, **reading: Any) -> Report:
        """Count what passes and fails in files, a lazy or Dask frame, or anything that X may be.

        The keywords say how to read files, as the command's flags do: `sheet="2024"`.
        """
        from reqlang.validation import validation

        self._validator()
        return validation.validate(self._validator, data, reading=reading)

    def lint(
        self,
        *,
        max_length: int = 4,
        timeout: float | EllipsisType | None = ...,
        progress: Callable[[int, int], object] | None = None,
    ) -> list[Finding]:
        """The faults of the rules over all valid inputs, errors first.

        `timeout` is for the whole call, and by default 6 times the verifier's.
        `progress(done, total)` is called as the work goes on, perhaps from another thread.
        """
        from reqlang.analysis.lint import lint

        oracle = self._oracle("`lint`")
        usual = oracle.timeout and 6 * oracle.timeout
        seconds = usual if timeout is ... else options.seconds(timeout)
        if max_length is None or not (progress is None or callable(progress)):
            raise DataError("`max_length` must be a whole number, and `progress` a callable")
        return lint(oracle, options.amount("max_length", max_length) or 0, seconds, progress)

    def prove(
        self, claim: str, *, max_length: int = 4, timeout: float | EllipsisType | None = ...
    ) -> Proof:
        """Whether an expression is true for every pair that the rules accept."""
        from reqlang.analysis.entailment import prove

        oracle = self._oracle("`prove`")
        return prove(oracle, claim, *_reach(oracle, max_length, timeout))

    def diff(
        self,
        new: Verifier | str | os.PathLike[str],
        *,
        max_length: int = 4,
        timeout: float | EllipsisType | None = ...,
    ) -> Diff:
        """Whether the new rules are stricter than these, looser, both or neither."""
        from reqlang.analysis.entailment import diff
        from reqlang.loading import load

        oracle = self._oracle("`diff`")
        other = (new if isinstance(new, Verifier) else load(new))._oracle("`diff`")
        return diff(oracle, other, *_reach(oracle, max_length, timeout))

    def _validator(self) -> Oracle:
        """An oracle does not pickle, but this method does."""
        return self._oracle("`validate`")

    def _oracle(self, what: str) -> Oracle:
        if not isinstance(self._judge, Oracle):
            raise UnsupportedError(f"{what} needs a rule file, and not a Python function")
        return self._judge

    def __repr__(self) -> str:
        judge = self._judge
        if isinstance(judge, Oracle):
            return f"<Verifier {judge.program.source.name!r}: {counted(len(judge.names), 'rule')}>"
        return f"<Verifier {judge.names[0]!r}: {counted(judge.space.size, 'label')}>"

    def __sklearn_clone__(self) -> Verifier:
        """A copy would compile the rules again, and start its totals afresh."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        judge = self._judge
        if isinstance(judge, FunctionOracle):
            return _restore_function, (judge.function, judge.space.members)
        source = judge.program.source
        tables = {table.name: stored_rows(table) for table in judge.program.tables}
        return _restore, (source.name, source.text, tables, judge.timeout, judge.engine)


@dataclass(frozen=True, eq=False)
class _Verified:
    verifier: Verifier
    model: Callable[[Any], object]
    argument: str
    labels: object

    def __call__(self, x: object) -> Any:
        answer: dict[str, Any] = {self.argument: self.model(x)}
        return self.verifier.verify(x, labels=self.labels, **answer).y


def _reach(oracle: Oracle, max_length: object, timeout: object) -> tuple[int, float | None]:
    length = options.amount("max_length", max_length)
    if length is None:
        raise DataError("`max_length` is a whole number, 0 or more, got nothing")
    return length, oracle.timeout if timeout is ... else options.seconds(timeout)


def compile_rules(
    source: Source,
    tables: Mapping[str, object],
    folder: Path | None,
    timeout: float | None,
    engine: Engine,
) -> Verifier:
    import_before_forks(*_ON_DEMAND)
    program = check(source, lambda declared: fill_tables(declared, tables, folder))
    return Verifier(Oracle(program, engine, timeout))


# Pickles name these two, so their names and arguments must last.
def _restore(
    name: str, text: str, tables: Mapping[str, object], timeout: float | None, engine: Engine
) -> Verifier:
    return compile_rules(Source(name, text), tables, None, timeout, engine)


def _restore_function(function: Callable[[Any, Any], object], labels: Sequence[Any]) -> Verifier:
    return Verifier(FunctionOracle(function, labels))
