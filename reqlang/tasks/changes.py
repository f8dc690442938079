"""Counts the rows of a data set whose verdict an edit of the rules changes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reqlang.analysis.results import Diff
from reqlang.core.oracle import Oracle
from reqlang.data.columns import Mask
from reqlang.io import DataFile, DataSet
from reqlang.validation import parts
from reqlang.validation.judging import judge
from reqlang.wording import counted

_EXAMPLES = 3


@dataclass
class Change:
    count: int = 0
    examples: list[str] = field(default_factory=list)  # The places of the first rows.

    def add(self, rows: Mask, file: DataFile) -> None:
        changed = np.flatnonzero(rows)
        self.count += len(changed)
        self.examples += [file.place(int(row)) for row in changed[: _EXAMPLES - len(self.examples)]]

    def __str__(self) -> str:
        places = "; ".join(self.examples + ["…"] * (self.count > len(self.examples)))
        return f"{self.count:,} ({places})" if places else "0"


@dataclass(frozen=True)
class DiffOnData:
    diff: Diff
    rows: int
    only_old: Change
    only_new: Change
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.diff.ok and not (self.only_old.count or self.only_new.count)

    def to_dict(self) -> dict[str, Any]:
        data = {
            "rows": self.rows,
            "changed": self.only_old.count + self.only_new.count,
            "only_old": self.only_old.count,
            "only_new": self.only_new.count,
            "examples": {"only_old": self.only_old.examples, "only_new": self.only_new.examples},
            "notes": list(self.notes),
        }
        return {**self.diff.to_dict(), "data": data}

    def __str__(self) -> str:
        changed = self.only_old.count + self.only_new.count
        lines = [
            f"{self.diff}\n",
            f"The verdict changes for {changed:,} of {counted(self.rows, 'row')}.",
            f"  passed, and now fail: {self.only_old}",
            f"  failed, and now pass: {self.only_new}",
        ]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def count_changes(
    diff: Diff, old: Oracle, new: Oracle, dataset: DataSet, progress: Callable[[int], None] | None
) -> DiffOnData:
    sides = [(oracle, parts.variables_of(oracle.program, True)) for oracle in (old, new)]
    fields = [variable.field for _, variables in sides for variable in variables]
    rows, only_old, only_new = 0, Change(), Change()
    notes: dict[str, None] = {}
    for piece in dataset.pieces(fields):
        file = piece.read()
        before, after = (judge(o, parts.of_file(file, read)).passed for o, read in sides)
        rows += len(before)
        only_old.add(before & ~after, file)
        only_new.add(after & ~before, file)
        notes |= dict.fromkeys(file.notes)
        if progress is not None:
            progress(piece.size)
    return DiffOnData(diff, rows, only_old, only_new, tuple(notes | dict.fromkeys(dataset.notes)))
