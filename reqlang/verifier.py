"""`Verifier`, whose methods check their arguments and delegate."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from reqlang.core import alternatives, arguments, batch, listing, masks, row
from reqlang.core.batch_results import BatchResult
from reqlang.core.results import Check, Result, Sample, invalid_input, rejection
from reqlang.core.stats import Stats
from reqlang.data.columns import Mask
from reqlang.data.schemas import Schemas
from reqlang.data.tabular import warn_of_reordered
from reqlang.engines.problem import EngineName, Problem
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import Constraint, Queries
from reqlang.evaluate.function import PythonFunction
from reqlang.evaluate.rule_file import RuleFile
from reqlang.io.rule_files import compile_program, read_program
from reqlang.language.program import Program
from reqlang.scores.headings import listed_labels
from reqlang.scores.layout import listable
from reqlang.wording import counted, given
from reqlang_grammar import Source

if TYPE_CHECKING:
    from reqlang.analysis.examples import ExampleResults
    from reqlang.analysis.results import Diff, Finding, Proof
    from reqlang.validation.audit import Audit
    from reqlang.validation.report import Report

Strategy: TypeAlias = Literal["best", "minimum"]
OnReject: TypeAlias = Literal["raise", "mark"]


class Verifier:
    """Stands behind a model, and lets only feasible outputs through.

    Make one with `load`, `loads` or `from_function`. It can be pickled, shared between threads,
    and used after a fork. `constraint`, `problem` and `program` serve reqlang's own adapters, and
    their form may change.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
    >>> rules.verify({"age": 16}, True).y
    False
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._stats = Stats(problem.constraint)

    @property
    def constraint(self) -> Constraint:
        return self.problem.constraint

    @property
    def program(self) -> Program:
        return self.problem.rule_file().program

    @property
    def queries(self) -> Queries:
        """Running totals of oracle queries and of solver calls."""
        return self.constraint.queries

    @property
    def labels(self) -> tuple[Any, ...]:
        """The K labels in declared order, for an output of one label."""
        return tuple(listable(self.constraint.labels, "`labels`").members)

    # One x.

    def check(self, x: object, y: object = None) -> Check:
        """Compute c(x, y) for one pair. A bad value makes it false, and never raises.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        y : object, optional
            The output, or a `dict` of several.

        Returns
        -------
        Check
            True if y is feasible. Its `str()` says why not.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.check({"n": 1}, 2).violated
        ('cap',)
        """
        return row.check(self.problem.constraint, x, y)

    def verify(
        self,
        x: object,
        y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        candidates: Iterable[object] | None = None,
        score_column: str | None = None,
        labels: object = None,
        transitions: object = None,
        factors: object = None,
        discounts: object = None,
        strategy: Strategy = "best",
        on_reject: OnReject = "raise",
        timeout: float | EllipsisType | None = ...,
        fallback: object = None,
    ) -> Result:
        """Keep the model's answer if it is feasible, and otherwise repair or reject it.

        The answer is `y`, the first of `candidates`, or the output with the highest score.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        y : object, optional
            The model's answer. If scores are given too, they only guide its repair.
        candidates : iterable, optional
            Answers to try in order. It is read no further than the first feasible one.
        scores, probs : array-like, frame or mapping, optional
            The model's scores, higher being better, or its probabilities.
        score_column : str, optional
            The column of an input table's data that scores its rows. It need not be declared.
        labels : sequence, optional
            The label of each column of the scores, such as a classifier's `classes_`.
        transitions : array-like of shape (K, K), optional
            Scores for each pair of neighbours in a sequence, from row to column.
        factors : list of (positions, table), optional
            Scores over any positions of a sequence.
        discounts : array-like, optional
            The factor of each position of a ranking. By default 1 / log₂(position + 2).
        strategy : {"best", "minimum"}, default "best"
            Repair to the highest score or the least change, or else to the smallest feasible y.
        on_reject : {"raise", "mark"}, default "raise"
            Whether a rejection raises `Rejected`, or is returned.
        timeout : float or None, optional
            Seconds for the search of each x, in place of the verifier's. `None` is no limit.
        fallback : optional
            A feasible y, such as the last answer. The repair is never worse, even if time runs
            out. One that is not feasible is ignored, and the result's text says why.

        Returns
        -------
        Result

        Raises
        ------
        Rejected
            If no output can be returned.
        DataError
            If the scores or another argument cannot be used.
        UnsupportedError
            If a data set rule reads an output. Only `verify_batch` can enforce that.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.verify({"n": 1}, scores=[0.1, 0.2, 0.3, 0.4]).y
        1
        """
        problem = self.problem
        if problem.dataset_rules:  # This test and the next spare the usual call some time.
            problem.refuse_dataset_rules("`verify`")
        if strategy != "best" or on_reject != "raise":
            arguments.policy(strategy, on_reject)
        mark = on_reject == "mark"
        scored = arguments.score_arguments(
            problem, scores, probs, score_column, labels, transitions, factors, discounts, mark
        )
        offered = None if candidates is None else arguments.candidates(candidates, scored)
        budget = None if timeout is ... else arguments.budget(timeout)
        minimum = strategy == "minimum"
        result = row.verify(problem, x, y, scored, offered, minimum, budget, fallback)
        self._stats.add(result)
        if result.reason is not None and not mark:
            raise rejection(result)
        return result

    def alternatives(
        self,
        x: object,
        k: int,
        y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        labels: object = None,
        transitions: object = None,
        factors: object = None,
        discounts: object = None,
        score_column: str | None = None,
        timeout: float | EllipsisType | None = ...,
    ) -> list[Any]:
        """List the k best feasible outputs, best first, with ties to the smallest.

        The best have the highest scores, or else change `y` least. With neither, all are tied.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        k : int
            How many to list. There are fewer if fewer are feasible.
        y : object, optional
            The model's answer. Its lengths, and the parts that no repair alters, stay.
        scores, probs, labels, transitions, factors, discounts, score_column : optional
            As for `verify`.
        timeout : float or None, optional
            Seconds for all k searches, in place of the verifier's. `None` is no limit.

        Returns
        -------
        list

        Raises
        ------
        Rejected
            If `y` is malformed, or as "undecided" if the time runs out.
        UnsupportedError
            If an output is not finite.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.alternatives({"n": 2}, 2, scores=[0.2, 0.1, 0.3, 0.4])
        [2, 0]
        """
        problem = self.problem
        problem.refuse_dataset_rules("`alternatives`")
        k, budget = arguments.count("k", k, 0), arguments.budget(timeout)
        scored = arguments.score_arguments(
            problem, scores, probs, score_column, labels, transitions, factors, discounts
        )
        if y is None and scored is None:
            return listing.feasible(problem, x, None, k, budget)
        return alternatives.alternatives(problem, x, k, y, scored, budget)

    def minimum(self, x: object, *, length: int | None = None) -> Any:
        """Find the smallest feasible y.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        length : int, optional
            The length of a `seq` output.

        Returns
        -------
        object

        Raises
        ------
        Rejected
            If there is none, or the solver times out.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.minimum({"n": 2})
        0
        """
        self.problem.refuse_dataset_rules("`minimum`")
        return listing.minimum(self.problem, x, arguments.optional_count("length", length))

    def feasible(
        self, x: object, *, length: int | None = None, limit: int | None = None
    ) -> list[Any]:
        """List the feasible y, ascending.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        length : int, optional
            The length of a `seq` output.
        limit : int, optional
            List only the smallest so many. It is needed for more than a million.

        Returns
        -------
        list

        Raises
        ------
        Rejected
            As "undecided", if the solver times out.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.feasible({"n": 2})
        [0, 1, 2]
        """
        self.problem.refuse_dataset_rules("`feasible`")
        length = arguments.optional_count("length", length)
        return listing.feasible(self.problem, x, length, arguments.optional_count("limit", limit))

    def count(self, x: object, *, length: int | None = None) -> int:
        """Count the feasible y, exactly.

        Parameters
        ----------
        x : mapping or object
            The inputs by name, or `None` if the rules declare none.
        length : int, optional
            The length of a `seq` output.

        Returns
        -------
        int

        Raises
        ------
        Rejected
            As "undecided", if the solver times out.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.count({"n": 2})
        3
        """
        self.problem.refuse_dataset_rules("`count`")
        return listing.count(self.problem, x, arguments.optional_count("length", length))

    # Many rows.

    def check_batch(self, X: object, Y: object = None) -> Mask:
        """Compute c(xᵢ, yᵢ) for each row.

        Parameters
        ----------
        X : frame, mapping of columns, list of records or 2-D array
            The inputs of each row.
        Y : array-like, frame or mapping, optional
            The output of each row.

        Returns
        -------
        ndarray of bool

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.check_batch({"n": [1, 3]}, [2, 2]).tolist()
        [False, True]
        """
        return masks.check_batch(self.constraint, *masks.read_pairs(self.constraint, X, Y))

    def verify_batch(
        self,
        X: object,
        Y: object = None,
        *,
        scores: object = None,
        probs: object = None,
        score_column: str | None = None,
        labels: object = None,
        lengths: object = None,
        transitions: object = None,
        factors: object = None,
        discounts: object = None,
        strategy: Strategy = "best",
        on_reject: OnReject = "raise",
        timeout: float | EllipsisType | None = ...,
    ) -> BatchResult:
        """Give each row the answer that `verify` would, and then enforce the data set rules.

        If the rows break one that reads an output, all are repaired together in one more search.

        Parameters
        ----------
        X : frame, mapping of columns, list of records or 2-D array
            The inputs of each row.
        Y : array-like, frame or mapping, optional
            The model's answers.
        scores, probs : array-like, frame or mapping, optional
            The model's scores, higher being better, or its probabilities.
        score_column : str, optional
            The column of an input table's data that scores its rows. It need not be declared.
        labels : sequence, optional
            The label of each column of the scores, such as a classifier's `classes_`.
        transitions : array-like of shape (K, K), optional
            Scores for each pair of neighbours in a sequence, from row to column.
        factors : list of (positions, table), optional
            Scores over any positions of a sequence.
        discounts : array-like, optional
            The factor of each position of a ranking. By default 1 / log₂(position + 2).
        strategy : {"best", "minimum"}, default "best"
            Repair to the highest score or the least change, or else to the smallest feasible y.
        lengths : array-like of int, optional
            The length of each sequence, where the scores are padded.
        on_reject : {"raise", "mark"}, default "raise"
            Whether a rejection raises `Rejected`, or is returned.
        timeout : float or None, optional
            Seconds for the search of each x, in place of the verifier's. `None` is no limit.

        Returns
        -------
        BatchResult

        Raises
        ------
        Rejected
            For the first row that has no output to return.
        DataError
            If the data, the scores or another argument cannot be used.
        UnsupportedError
            If the rows must be repaired together, and a rule is not linear in the outputs.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.verify_batch({"n": [1, 3]}, [2, 2]).y.tolist()
        [0, 2]
        """
        arguments.policy(strategy, on_reject)
        problem, mark = self.problem, on_reject == "mark"
        scored = arguments.score_arguments(
            problem,
            scores,
            probs,
            score_column,
            labels,
            transitions,
            factors,
            discounts,
            allow_nan=mark,
            lengths=lengths,
        )
        budget = arguments.budget(timeout)
        results = batch.verify_batch(problem, X, Y, scored, strategy == "minimum", budget)
        self._stats.add_batch(results)
        if not mark and not results.ok.all():
            first = int(results.ok.argmin())
            raise rejection(results[first], first)
        return results

    def mask(self, X: object) -> Mask:
        """Compute c(xᵢ, k) for each row and label, for an output of one label.

        Parameters
        ----------
        X : frame, mapping of columns, list of records or 2-D array
            The inputs of each row.

        Returns
        -------
        ndarray of bool, of shape (n, K)

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.mask({"n": [1]}).tolist()
        [[True, True, False, False]]
        """
        return masks.mask(self.constraint, X)

    def sample(self, X: object, Y: object) -> Sample:
        """Ask for the masks that learning needs, in at most K·|S₁| + |S₀| queries.

        Parameters
        ----------
        X : frame, mapping of columns, list of records or 2-D array
            The inputs of each row.
        Y : array-like
            The true label of each row.

        Returns
        -------
        Sample

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.sample({"n": [1, 3]}, [2, 2]).queries
        5
        """
        return masks.sample(self.constraint, X, Y)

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
        factors: object = None,
        discounts: object = None,
        strategy: Strategy = "best",
        confidence: float = 0.95,
    ) -> Audit:
        """Measure the model's 0-1 error before and after `verify_batch`.

        Parameters
        ----------
        X : frame, mapping of columns, list of records or 2-D array
            The inputs of each row.
        truth : array-like, frame or mapping
            The true output of each row.
        Y : array-like, frame or mapping, optional
            The model's answers.
        scores, probs, labels, lengths, transitions, factors, discounts, strategy : optional
            As for `verify_batch`.
        confidence : float, default 0.95
            The confidence level of the intervals for the errors.

        Returns
        -------
        Audit

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> audit = rules.audit({"n": [1, 3]}, truth=[0, 2], Y=[2, 2])
        >>> audit.wrong_before, audit.wrong_after
        (1, 0)
        """
        from reqlang.validation.audit import audit, check_arguments, read_truth

        problem = self.problem
        check_arguments(self.constraint, truth, confidence)
        arguments.policy(strategy, "mark")
        scored = arguments.score_arguments(
            problem, scores, probs, None, labels, transitions, factors, discounts, lengths=lengths
        )
        answers = batch.verify_batch(problem, X, Y, scored, strategy == "minimum")
        warn_of_reordered(**({"Y": Y} if X is None else {"X": X}), truth=truth)
        return audit(answers, read_truth(self.constraint, truth), confidence)

    def validate(self, data: Any, **reading: Any) -> Report:
        """Count what passes and fails in a data set, whose outputs are columns too.

        Parameters
        ----------
        data : path, list of paths, iterable of frames, or anything that X may be
            Files, lazy frames, Arrow readers, DuckDB relations, cursors and iterables of frames
            are read a piece at a time.
        **reading
            How to read files, as the command's flags say it: `sheet="2024"`. With `query`, the
            data is a database's file or URL. `constants` gives inputs that are the same for every
            row, and `id` is a column by which to name rows. These two, `strict` and `missing`
            apply to data in memory too.

        Returns
        -------
        Report

        Raises
        ------
        DataError
            If the data cannot be read.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.validate({"n": [1, 3], "y": [2, 2]}).failed_rows
        1
        """
        from reqlang.validation import validation

        self.problem.rule_file("`validate`")
        return validation.validate(self.problem, data, reading=reading)

    # Use with a model, or in a service.

    def wrap(
        self,
        model: Callable[[Any], object],
        *,
        output: Literal["label", "scores", "probs"] = "label",
        labels: object = None,
    ) -> Callable[[Any], Any]:
        """Make the verified model.

        Parameters
        ----------
        model : callable
            A function of x.
        output : {"label", "scores", "probs"}, default "label"
            What the model returns.
        labels : sequence, optional
            The label of each of its scores.

        Returns
        -------
        callable
            A function of x that returns a feasible y, or raises `Rejected`.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.wrap(lambda x: [0.1, 0.2, 0.3, 0.4], output="probs")({"n": 2})
        2
        """
        self.problem.refuse_dataset_rules("`wrap`")
        arguments.choice("output", output, ("label", "scores", "probs"))
        if not callable(model):
            raise DataError(f"`model` must be a callable of x, got {given(model)}")
        return _Verified(self, model, "y" if output == "label" else output, listed_labels(labels))

    def json_schema(self, x: object = None, *, strict: bool = True) -> dict[str, Any]:
        """The JSON Schema (2020-12) of y, for a language model's structured output.

        It states the declarations, and not the rules.

        Parameters
        ----------
        x : mapping or object, optional
            The inputs of one request. A `row of` an input table then lists that table's keys.
        strict : bool, default True
            Whether an object must have every declared key and no other, as providers' strict
            modes demand. A missing value is then `null`.

        Returns
        -------
        dict

        Raises
        ------
        Rejected
            If x is given and is invalid.
        UnsupportedError
            If the rules declare no output.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input cards: table {id: text}  output card: row of cards")
        >>> rules.json_schema({"cards": [{"id": "visa"}, {"id": "gift"}]})
        {'type': 'string', 'enum': ['visa', 'gift']}
        """
        rules = self.problem.rule_file("`json_schema`")
        if not rules.declared_outputs:
            raise UnsupportedError("the rules declare no output, so y has no schema")
        if x is None:
            return Schemas({}, strict).of_outputs(rules.declared_outputs)
        values, invalid = rules.read_x(x)
        if invalid:
            raise invalid_input(invalid)
        return Schemas(rules.tables(values), strict).of_outputs(rules.declared_outputs)

    def prepare(self) -> None:
        """Do now the one-off work of a first call, such as imports and compiling inner loops.

        That work is never charged to a timeout, but it delays whichever call needs it first.

        Examples
        --------
        >>> import reqlang
        >>> reqlang.loads("output ok: bool  rule yes: ok").prepare()
        """
        self.problem.prepare()

    def stats(self) -> dict[str, dict[str, int]]:
        """Count what has become of the answers that `verify` and `verify_batch` were given.

        Returns
        -------
        dict
            Counts by `"status"`, of rejections by `"reasons"`, of the answers that broke each of
            the `"rules"`, and of the verified outputs that raised each of the `"warnings"`.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> _ = rules.verify_batch({"n": [1, 3]}, [2, 2])
        >>> rules.stats()["status"], rules.stats()["rules"]
        ({'kept': 1, 'repaired': 1, 'rejected': 0}, {'cap': 1})
        """
        return self._stats.to_dict()

    # Questions about the rules themselves.

    def test(
        self,
        *,
        suggest: bool = False,
        max_length: int = 4,
        timeout: float | EllipsisType | None = ...,
    ) -> ExampleResults:
        """Run the rule file's examples, and find the rules that none of them breaks.

        Parameters
        ----------
        suggest : bool, default False
            For each of those rules, also seek an example that breaks it alone.
        max_length : int, default 4
            The longest sequences to suggest, where their length is free.
        timeout : float or None, optional
            Seconds for each suggestion. By default the verifier's.

        Returns
        -------
        ExampleResults
            True if no example failed.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("output n: int  rule cap: n < 5  example big: {n: 5} breaks cap")
        >>> rules.test().ok
        True
        """
        from reqlang.analysis.examples import run_examples

        limits, results = self._search_limits(max_length, timeout), run_examples(self.problem)
        if not suggest:
            return results
        from reqlang.analysis.suggestions import with_suggestions

        return with_suggestions(self.problem.rule_file(), results, *limits)

    def lint(
        self,
        *,
        max_length: int = 4,
        timeout: float | EllipsisType | None = ...,
        progress: Callable[[int, int], object] | None = None,
        silenced: bool = False,
    ) -> list[Finding]:
        """Find the faults of the rules over all valid inputs.

        Parameters
        ----------
        max_length : int, default 4
            The longest sequences to try, where their length is free.
        timeout : float or None, optional
            Seconds for the whole call. By default 6 times the verifier's.
        progress : callable, optional
            `progress(done, total)` is called as the work goes on, perhaps from another thread.
        silenced : bool, default False
            Also return the findings that a `# lint: ignore` comment covers.

        Returns
        -------
        list of Finding
            Errors first.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> print(rules.lint()[0].message)
        some inputs have no feasible output: `cap` cannot hold
        """
        from reqlang.analysis.lint import lint

        self.problem.rule_file("`lint`")
        if not (progress is None or callable(progress)):
            raise DataError(f"`progress` must be a callable, got {given(progress)}")
        findings = lint(self.problem, *self._search_limits(max_length, timeout, 6), progress)
        return [finding for finding in findings if silenced or not finding.silenced]

    def prove(
        self, claim: str, *, max_length: int = 4, timeout: float | EllipsisType | None = ...
    ) -> Proof:
        """Decide whether an expression is true for every pair that the rules accept.

        Parameters
        ----------
        claim : str
            A condition in the rule language.
        max_length : int, default 4
            The longest sequences to try, where their length is free.
        timeout : float or None, optional
            Seconds for the whole call. By default the verifier's.

        Returns
        -------
        Proof

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> bool(rules.prove("n >= 0"))
        True
        """
        from reqlang.analysis.prove import prove

        rules = self.problem.rule_file("`prove`")
        return prove(rules, claim, *self._search_limits(max_length, timeout))

    def diff(
        self,
        new: Verifier | str | os.PathLike[str],
        *,
        max_length: int = 4,
        timeout: float | EllipsisType | None = ...,
    ) -> Diff:
        """Decide whether new rules are stricter than these, looser, both or neither.

        Parameters
        ----------
        new : Verifier, str or path-like
            The new rules, with the same inputs and outputs.
        max_length : int, default 4
            The longest sequences to try, where their length is free.
        timeout : float or None, optional
            Seconds for the whole call. By default the verifier's.

        Returns
        -------
        Diff

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> new = reqlang.loads("input n: int  output y: {0..3}  rule cap: y < n")
        >>> rules.diff(new).relation
        'stricter'
        """
        from reqlang.analysis.diff import diff

        old = self.problem.rule_file("`diff`")
        if isinstance(new, Verifier):
            other = new.problem.rule_file("`diff`")
        else:
            other = RuleFile(read_program(new, {}))
        return diff(old, other, *self._search_limits(max_length, timeout))

    def _search_limits(
        self, max_length: object, timeout: object, times: int = 1
    ) -> tuple[int, float | None]:
        """An analysis's checked limits. By default it gets the verifier's timeout `times` over."""
        if (length := arguments.optional_count("max_length", max_length)) is None:
            raise DataError("`max_length` is a whole number, 0 or more, got nothing")
        usual = self.problem.timeout and times * self.problem.timeout
        return length, usual if timeout is ... else arguments.seconds(timeout)

    def __repr__(self) -> str:
        constraint = self.constraint
        if isinstance(constraint, RuleFile):
            name, holds = constraint.program.source.name, counted(len(constraint.names), "rule")
        else:
            name, holds = constraint.names[0], counted(len(self.labels), "label")
        return f"<Verifier {name!r}: {holds}>"

    def __sklearn_clone__(self) -> Verifier:
        """A copy would compile the rules again, and start its totals afresh."""
        return self

    def __getstate__(self) -> dict[str, Any]:
        return self.problem.state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        Verifier.__init__(self, Problem.restored(state))


@dataclass(frozen=True, eq=False)
class _Verified:
    """What `wrap` returns. It is a class so that it can be pickled."""

    verifier: Verifier
    model: Callable[[Any], object]
    argument: str
    labels: object

    def __call__(self, x: object) -> Any:
        answer: dict[str, Any] = {self.argument: self.model(x)}
        return self.verifier.verify(x, labels=self.labels, **answer).y


# Pickles of the first release name these two.
def _restore(
    name: str, text: str, tables: Mapping[str, object], timeout: float | None, engine: EngineName
) -> Verifier:
    program = compile_program(Source(name, text), tables, None)
    return Verifier(Problem(RuleFile(program), engine, timeout))


def _restore_function(function: Callable[[Any, Any], object], labels: Sequence[Any]) -> Verifier:
    return Verifier(Problem(PythonFunction(function, labels)))
