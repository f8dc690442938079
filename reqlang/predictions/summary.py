"""What became of the predictions. The summaries of consecutive parts add up exactly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.data.labels import LabelSpace
from reqlang.language.types import Field
from reqlang.validation.audit import Audit
from reqlang.validation.tally import MAX_EXAMPLES
from reqlang.wording import counted, listed, named


@dataclass(frozen=True)
class Rejection:
    row: int  # Counted from 0, through all the data.
    place: str
    explanation: str


@dataclass(frozen=True)
class Summary:
    rows: int
    kept: int
    repaired: int
    rejected: int
    reasons: Mapping[str, int]  # Of the rejected rows.
    not_optimal: int  # Repaired rows for which time ran out before a proof that none is better.
    solver_calls: int
    queries: int
    bound: int | None  # On one label's queries: 1 for a kept row, and K for a search.
    labels: int | None
    examples: list[Rejection]
    notes: tuple[str, ...] = ()  # What was assumed in reading.
    audit: Audit | None = None  # If the true outputs are known.
    warnings: Mapping[str, int] = field(default_factory=dict)  # The rows that raise each.
    # For each data set rule, how many rows were repaired for its sake.
    dataset_repairs: Mapping[str, int] = field(default_factory=dict)
    left_out: tuple[str, ...] = ()  # The data set rules and warnings that were not looked at.

    @property
    def ok(self) -> bool:
        return not self.rejected

    def followed_by(self, later: Summary) -> Summary:
        moved = [replace(example, row=example.row + self.rows) for example in later.examples]
        return Summary(
            rows=self.rows + later.rows,
            kept=self.kept + later.kept,
            repaired=self.repaired + later.repaired,
            rejected=self.rejected + later.rejected,
            reasons=dict(Counter(self.reasons) + Counter(later.reasons)),
            not_optimal=self.not_optimal + later.not_optimal,
            solver_calls=self.solver_calls + later.solver_calls,
            queries=self.queries + later.queries,
            bound=None if self.bound is None or later.bound is None else self.bound + later.bound,
            labels=self.labels or later.labels,
            examples=[*self.examples, *moved][:MAX_EXAMPLES],
            audit=self.audit and later.audit and self.audit.followed_by(later.audit),
            warnings=_by_name(Counter(self.warnings) + Counter(later.warnings)),
            dataset_repairs=dict(Counter(self.dataset_repairs) + Counter(later.dataset_repairs)),
        )

    def to_dict(self) -> dict[str, Any]:
        return {"ok": self.ok} | asdict(self) | {"audit": self.audit and self.audit.to_dict()}

    def __str__(self) -> str:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.items())
        lines = [
            f"{counted(self.rows, 'row')}: {self.kept:,} kept, {self.repaired:,} repaired, "
            f"{self.rejected:,} rejected{reasons and f' ({reasons})'}.",
            f"Oracle queries: {self.queries:,}.",
        ]
        if self.bound is not None and self.labels is not None:
            lines[-1] += (
                f" The bound is {self.bound:,}: "
                f"1 for a kept row, and K = {self.labels:,} for a search."
            )
        if self.bound is None or self.solver_calls:
            lines[-1] += f" Solver calls: {self.solver_calls:,}."
        lines += [
            f"Repaired for the data set rule {named(name)}: {counted(count, 'row')}."
            for name, count in self.dataset_repairs.items()
        ]
        if self.left_out:
            lines.append(
                f"Data set rules not checked: {listed(map(named, self.left_out))}. "
                "`reqlang validate` judges them."
            )
        if self.not_optimal:
            lines.append(
                f"Feasible, but not proved optimal in time: {counted(self.not_optimal, 'row')}. "
                "A longer --timeout may find better, and --mark-optimal shows which they are."
            )
        lines += [f"Warning {named(w)}: {counted(n, 'row')}." for w, n in self.warnings.items()]
        lines += [f"{example.place}: {example.explanation}" for example in self.examples]
        if self.rejected > len(self.examples):
            lines.append(f"and {self.rejected - len(self.examples):,} more")
        if self.audit is not None:
            lines += ["", str(self.audit)]
        if self.notes:
            lines += ["Assumed in reading:", *(f"  {note}" for note in self.notes)]
        return "\n".join(lines)


NO_ROWS = Summary(0, 0, 0, 0, {}, 0, 0, 0, 0, None, [])


def summarise(
    answers: BatchResult, outputs: Sequence[Field], place: Callable[[int], str]
) -> Summary:
    rejected = np.flatnonzero(~answers.ok)
    reasons = Counter(answers.reasons[rejected].tolist())
    kept = int(np.count_nonzero(answers.status == "kept"))
    searched = len(answers) - kept - reasons["invalid_input"] - reasons["invalid_output"]
    space = LabelSpace.of(outputs[0].name, outputs[0].type) if len(outputs) == 1 else None
    across_rows, violated = answers.outcomes.across_rows, answers.outcomes.violated
    repairs = {name: int((violated.of(name) & answers.ok).sum()) for name in across_rows}
    return Summary(
        rows=len(answers),
        kept=kept,
        repaired=len(answers) - kept - len(rejected),
        rejected=len(rejected),
        reasons=dict(reasons),
        not_optimal=int(np.count_nonzero(answers.ok & ~answers.optimal)),
        solver_calls=answers.solver_calls,
        queries=answers.queries,
        bound=None if space is None or across_rows else kept + space.size * searched,
        labels=None if space is None else space.size,
        examples=[
            Rejection(row, place(row), str(answers[row]))
            for row in rejected[:MAX_EXAMPLES].tolist()
        ],
        warnings=_by_name(Counter(chain.from_iterable(answers.warning_names()))),
        dataset_repairs={name: count for name, count in repairs.items() if count},
    )


def _by_name(counts: Mapping[str, int]) -> dict[str, int]:
    """An order that does not depend on how the data was split."""
    return dict(sorted(counts.items()))
