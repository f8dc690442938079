"""`reqlang diff`: how an edit changes what the rules accept, and which rows it affects."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from reqlang.analysis.results import Diff, DiffRelation, RuleChange
from reqlang.cli.options import FILE, table_flags, with_read_options, with_solver_options
from reqlang.cli.terminal import conclude, progress_bar
from reqlang.data.columns import Mask
from reqlang.engines.problem import Problem
from reqlang.errors import DataError
from reqlang.evaluate.constraint import all_hold
from reqlang.io import DataFile, DataSet, ReadOptions, open_dataset
from reqlang.io.rule_files import own_tables
from reqlang.language.program import Program, Rule
from reqlang.loading import load
from reqlang.validation import parts
from reqlang.validation.counting import report_on
from reqlang.wording import counted, named

_EXAMPLES = 3


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option(
    "--data",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Also count the rows whose verdict changes. May be repeated.",
)
@click.option(
    "--allow",
    type=click.Choice(["stricter", "looser"]),
    help="Also exit 0 if NEW is proved to be this.",
)
@with_solver_options
@with_read_options
def diff(
    old: Path,
    new: Path,
    data: tuple[str, ...],
    allow: DiffRelation | None,
    as_json: bool,
    tables: dict[str, Path],
    max_length: int,
    timeout: float,
    reading: ReadOptions,
) -> None:
    """Say whether NEW is stricter than OLD, looser, both or neither, and the same of each rule.

    Exits 1 if they differ, or the question is undecided.
    """
    if not data and reading != ReadOptions():
        raise click.UsageError("the flags that say how to read a file need --data")
    tables_of = _tables_by_file(tables, old, new)
    before, after = (load(path, tables=tables_of[path], timeout=timeout) for path in (old, new))

    def compare() -> Diff:
        found = before.diff(after, max_length=max_length)
        return replace(
            found,
            allowed=allow or "neither",
            old=replace(found.old, flags=table_flags(tables_of[old])),
            new=replace(found.new, flags=table_flags(tables_of[new])),
        )

    if not data:
        conclude(compare(), as_json=as_json)
    with open_dataset(data, reading, before.program, after.program) as dataset:
        found = compare()
        with progress_bar("Comparing", dataset.size) as progress:
            counts = _count_changes(found, before.problem, after.problem, dataset, progress)
    conclude(counts, as_json=as_json)


def _tables_by_file(tables: dict[str, Path], *paths: Path) -> dict[Path, dict[str, Path]]:
    """Each file gets the tables that it declares."""
    tables_of = {path: own_tables(path, tables) for path in paths}
    for name in tables:
        if not any(name in own for own in tables_of.values()):
            raise DataError(f"neither file declares a table {named(name)}")
    return tables_of


@dataclass
class ChangedRows:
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
    only_old: ChangedRows
    only_new: ChangedRows
    notes: tuple[str, ...]
    rules: dict[str, tuple[ChangedRows, ChangedRows]]  # `only_old` and `only_new`, for each rule.

    @property
    def ok(self) -> bool:
        found = {"stricter": self.only_old.count, "looser": self.only_new.count}
        return self.diff.ok and not any(n for word, n in found.items() if word != self.diff.allowed)

    def to_dict(self) -> dict[str, Any]:
        data = {
            "rows": self.rows,
            "changed": self.only_old.count + self.only_new.count,
            "only_old": self.only_old.count,
            "only_new": self.only_new.count,
            "examples": {"only_old": self.only_old.examples, "only_new": self.only_new.examples},
            "rules": {
                name: {"only_old": lost.count, "only_new": gained.count}
                for name, (lost, gained) in self.rules.items()
            },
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
        for name, (lost, gained) in self.rules.items():
            lines.append(f"  {named(name)} alone now fails on {lost}, and no longer on {gained}")
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def _count_changes(
    diff: Diff, old: Problem, new: Problem, dataset: DataSet, progress: Callable[[int], None] | None
) -> DiffOnData:
    sides = [(side, parts.variables_of(side.rule_file().program, True)) for side in (old, new)]
    fields = [variable.field for _, variables in sides for variable in variables]
    only_old, only_new = ChangedRows(), ChangedRows()
    changed = [each for each in diff.rule_changes if not (each.dataset or each.renamed)]
    by_rule = {each.name: (ChangedRows(), ChangedRows()) for each in changed}

    def evaluate(side: Problem, part: parts.Part) -> tuple[Mask, dict[str, Mask]]:
        """The rows that pass, and those that break each changed rule."""
        masks = {name: np.zeros(part.batch.size, dtype=bool) for name in by_rule}
        own = _changed_rules(side.rule_file().program, changed)
        return report_on(side, part, broken={rule: masks[rule.name] for rule in own}).passed, masks

    def compare(file: DataFile) -> int:
        both = [(side, parts.of_file(file, read)) for side, read in sides]
        (before, was), (after, now) = (evaluate(side, part) for side, part in both)
        readable = all_hold([~bad for _, p in both for bad in p.batch.bad.values()], len(before))
        for name, (lost, gained) in by_rule.items():
            lost.add(readable & now[name] & ~was[name], file)
            gained.add(readable & was[name] & ~now[name], file)
        only_old.add(before & ~after, file)
        only_new.add(after & ~before, file)
        return len(before)

    rows = sum(dataset.map(compare, fields, progress=progress))
    return DiffOnData(diff, rows, only_old, only_new, dataset.notes, by_rule)


def _changed_rules(program: Program, changed: list[RuleChange]) -> list[Rule]:
    """This file's version of each changed rule, if it has one."""
    kinds = {each.name: each.kind for each in changed}
    own = [rule for rule in program.assumptions + program.rules if rule.name in kinds]
    return own + [rule for rule in program.warnings if kinds.get(rule.name) == "warning"]
