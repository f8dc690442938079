"""Runs a file's examples, and says how each one went."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from reqlang.core import listing, row
from reqlang.data.examples import ResolvedExample, read_examples
from reqlang.data.nested import answer_in
from reqlang.engines.problem import Problem
from reqlang.errors import Rejected, UnsupportedError
from reqlang.evaluate.explanations import involved
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.program import Program, Rule
from reqlang.language.shapes import declared_fields
from reqlang.language.types import GivenRow
from reqlang.wording import counted, listed, named
from reqlang_grammar import printable, quote_name


@dataclass(frozen=True)
class ExampleResult:
    """How one example went.

    Attributes
    ----------
    name, file : str
    line, column : int
        Where the example is written.
    passed : bool
    message : str
        What was expected and what happened, with the values. Empty if it passed.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("output n: int  rule small: n < 5  example big: {n: 7} passes")
    >>> print(rules.test().examples[0].message)
    expected it to pass, but it breaks `small`
    Rule `small` is broken (n = 7)
    """

    name: str
    file: str
    line: int
    column: int
    passed: bool
    message: str = ""

    def __str__(self) -> str:
        head = f"{printable(self.file)}:{self.line}:{self.column}: example {named(self.name)}"
        message = self.message.replace("\n", "\n  ")
        return f"{head} passed" if self.passed else f"{head} failed: {message}"


@dataclass(frozen=True)
class Suggestion:
    """An example to paste into a rule file, or why there is none.

    Attributes
    ----------
    rule : str or None
        The rule that it breaks. `None` for a passing example on which the others build.
    exists : bool or None
        Whether any case breaks this rule alone, or `None` if that is undecided.
    text : str
        The example. If there is none, a comment that says why.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("output n: int  rule small: n < 5  example one: {n: 1} passes")
    >>> rules.test(suggest=True).suggestions[0].text
    'example breaks_small: {n: 5} breaks small'
    """

    rule: str | None
    exists: bool | None
    text: str


@dataclass(frozen=True)
class ExampleResults:
    """How a file's examples went. It is true if none failed.

    Attributes
    ----------
    file : str
    examples : tuple of ExampleResult
    unbroken : tuple of str
        The assumptions, rules and warnings that no example breaks.
    suggestions : tuple of Suggestion
        Empty unless they were asked for.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("output n: int  rule small: n < 5  example one: {n: 1} passes")
    >>> print(rules.test())
    <rules>: 1 example passed
      no example breaks `small`
    """

    file: str
    examples: tuple[ExampleResult, ...]
    unbroken: tuple[str, ...]
    suggestions: tuple[Suggestion, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether no example failed."""
        return all(example.passed for example in self.examples)

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain JSON values.

        Returns
        -------
        dict

        Examples
        --------
        >>> import reqlang
        >>> reqlang.loads("output n: int  rule small: n < 5").test().to_dict()["unbroken"]
        ['small']
        """
        parts = asdict(self).items()
        return {"ok": self.ok} | {k: list(v) if isinstance(v, tuple) else v for k, v in parts}

    def __str__(self) -> str:
        failed = [example for example in self.examples if not example.passed]
        count = counted(len(self.examples), "example")
        summary = f"{len(failed):,} of {count} failed" if failed else f"{count} passed"
        lines = [*map(str, failed)]
        lines.append(f"{printable(self.file)}: {summary if self.examples else 'no examples'}")
        if self.unbroken:
            lines.append(f"  no example breaks {', '.join(map(named, self.unbroken))}")
        if self.suggestions:
            lines += "", *(suggestion.text for suggestion in self.suggestions)
        return "\n".join(lines)


def breakable(program: Program) -> dict[str, Rule]:
    """What may follow `breaks`."""
    return {rule.name: rule for rule in program.row_rules}


def broken_by(rules: RuleFile, values: dict[str, object]) -> dict[str, str]:
    """The false assumptions, or else the rules and warnings that are not true, each with why."""
    check = row.check(rules, values, answer_in(values, rules.program.outputs))
    return check.invalid or {failure.rule or "": str(failure) for failure in check.failures}


def run_examples(problem: Problem) -> ExampleResults:
    rules = problem.rule_file("`test`")
    program, results, tested = rules.program, [], set[object]()
    for example in read_examples(program, program.examples):
        if example.lost_rows:
            lines = list(example.lost_rows)
        elif example.written.word == "allows":
            lines = list(_wrong_labels(problem, example))
        else:
            unnamed = {warning.name for warning in program.warnings} - set(example.expected)
            broken = broken_by(rules, example.values)
            broken = {name: why for name, why in broken.items() if name not in unnamed}
            tested |= broken.keys() & example.expected
            lines = list(_wrong_rules(program, example, broken))
        name, at = example.written.name.text, program.sources.place(example.written.span)
        results.append(
            ExampleResult(name, at.file, at.line, at.column, not lines, "\n".join(lines))
        )
    written = (name for name, rule in breakable(program).items() if not rule.built_in)
    unbroken = tuple(name for name in written if name not in tested)
    return ExampleResults(program.source.name, tuple(results), unbroken)


def _wrong_rules(
    program: Program, example: ResolvedExample, broken: dict[str, str]
) -> Iterator[str]:
    if broken.keys() == set(example.expected):
        return
    wanted = f"break {', '.join(map(named, example.expected))}" if example.expected else "pass"
    found = f"breaks {', '.join(map(named, broken))}" if broken else "passes"
    yield f"expected it to {wanted}, but it {found}"
    invalid = any(rule.name in broken for rule in program.assumptions)
    for name, rule in breakable(program).items():
        if name in broken and name not in example.expected:
            yield f"{named(name)}: {broken[name]}" if invalid else broken[name]
        elif name in example.expected and name not in broken:
            if invalid and rule.kind != "assumption":
                continue  # It was not evaluated.
            values = [f"{n} = {value}" for n, value in involved(rule, example.stored).items()]
            shown = f" ({listed(values)})" if values else ""
            yield printable(f"{rule.kind.capitalize()} {named(name)} is not broken{shown}")


def _wrong_labels(problem: Problem, example: ResolvedExample) -> Iterator[str]:
    rules = problem.rule_file()
    [output] = declared_fields(rules.program.outputs)
    kind = output.type.key if isinstance(output.type, GivenRow) else output.type

    def shown(label: object) -> str:
        return kind.show(kind.read(label))

    expected = dict.fromkeys(example.expected)
    try:
        found = dict.fromkeys(listing.feasible(problem, example.values, None, None))
    except (Rejected, UnsupportedError) as error:
        yield f"its feasible labels could not be listed: {error}"
        return
    if found == expected:
        return
    wanted, allowed = (listed(map(shown, each)) if each else "" for each in (expected, found))
    yield f"expected it to allow {{{wanted}}}, but it allows {{{allowed}}}"
    if extra := [label for label in found if label not in expected]:
        yield f"no rule forbids {quote_name(output.name)} = {listed(map(shown, extra))}"
    warnings = {rule.name for rule in rules.program.warnings}
    for label in (label for label in expected if label not in found):
        for name, why in broken_by(rules, example.values | {output.name: label}).items():
            if name not in warnings:
                yield f"with {quote_name(output.name)} = {shown(label)}: {why}"
