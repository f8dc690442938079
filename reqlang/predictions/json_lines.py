"""Verified rows as JSON lines: those of a file's piece, or one line of a stream."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from reqlang.core.batch_results import BatchResult
from reqlang.data.json_output import dump_json
from reqlang.data.json_text import number
from reqlang.errors import DataError, UnsupportedError, warn
from reqlang.io import DataFile, ReadOptions
from reqlang.io.lines import NAME, Line, lines_of
from reqlang.io.serializing import json_values
from reqlang.language.shapes import with_keys
from reqlang.predictions.plan import Plan, inputs_of, outputs_of
from reqlang.predictions.rows import Header
from reqlang.predictions.summary import NO_ROWS, Rejection, Summary
from reqlang.verifier import Verifier
from reqlang.wording import named

# CSV has no such columns: there the summary says why the first few rows were rejected.
REASON_NAMES = ("reason", "explanation")
_REASON_KEYS = [f"verified_{name}" for name in REASON_NAMES]
_LISTS = ("rules", "warnings", "changed")  # The verdicts that JSON holds as lists.


def answer_lines(
    plan: Plan, file: DataFile, answers: BatchResult | None = None
) -> tuple[str, Summary]:
    """Each row as it came and then its answer, and a summary of those."""
    if taken := [name for name in _REASON_KEYS if name in file.names]:
        raise DataError(f"{file.name} already has {named(taken[0])}; rename or remove it")
    added, answers = plan.answer(file, answers, as_text=True)
    columns = {name: json_values(column) for name, column in added.items()}
    for name, output in plan.written.items():
        if not with_keys(output.type).textual and added[name].dtype.to_python() is str:
            columns[name] = [v and json.loads(v, parse_float=number) for v in columns[name]]
    statuses = columns["verified_status"]
    columns["verified_rules"] = answers.violated_names()
    if "warnings" in plan.verdicts:
        columns["verified_warnings"] = answers.warning_names()
    if "changed" in plan.verdicts:
        columns["verified_changed"] = [
            list(answers[row].changed) if status == "repaired" else []
            for row, status in enumerate(statuses)
        ]
    lines = []
    for row, record in enumerate(file.records()):
        own = {name: column[row] for name, column in columns.items()}
        rejected = answers[row] if statuses[row] == "rejected" else None
        why = (None, None) if rejected is None else (rejected.reason, str(rejected))
        lines.append(dump_json(record | own | dict(zip(_REASON_KEYS, why, strict=True))) + "\n")
    return "".join(lines), plan.summary(file, answers)


def full_header(rules: Verifier, prefix: str | None) -> Header:
    """The header of a line that has every declared name, and any scores with the prefix."""
    names = [field.name for field in [*inputs_of(rules), *outputs_of(rules)]]

    def has(name: str) -> bool:
        scored = prefix is not None and name.startswith(prefix)
        return name in names or (scored and not name.startswith("verified_"))

    return Header(NAME, names, has, (), warn)


def answer_stream(
    plan_for: Callable[[Header], Plan], full: Plan, stream: BinaryIO, reading: ReadOptions
) -> Iterator[tuple[str, Summary]]:
    """One answer for each line, whatever it holds, before the next is read.

    `full` is the plan for a line that has a key for each declared name.
    """
    from polars.exceptions import PanicException

    declared = [*inputs_of(full.rules), *outputs_of(full.rules)]
    needed = full.fields if full.scores is None else inputs_of(full.rules)
    for line in lines_of(stream, reading):
        try:
            file = line.read(declared, needed)
            has = file.columns_for(declared).has
            plan = plan_for(Header(NAME, file.names, has, file.names, file.doubt))
            text, summary = answer_lines(plan, file)
        except DataError as error:
            yield _refusal(full, line, "invalid_input", str(error))
        except UnsupportedError as error:
            yield _refusal(full, line, "undecided", str(error))
        except (Exception, PanicException) as error:  # The caller still waits for an answer.
            why = f"a fault in reqlang, which is worth reporting: {type(error).__name__}: {error}"
            yield _refusal(full, line, "undecided", why)
        else:
            yield text, replace(summary, notes=tuple(file.notes))


def _refusal(plan: Plan, line: Line, reason: str, why: str) -> tuple[str, Summary]:
    why = why.removeprefix(f"{line.place}: ").removeprefix(f"{NAME}: ")  # The summary adds that.
    why = f"the line{why.removeprefix(NAME)}" if why.startswith(NAME) else why
    answer: dict[str, Any] = dict.fromkeys(plan.added)
    answer |= {f"verified_{name}": [] for name in plan.verdicts if name in _LISTS}
    answer |= {"verified_status": "rejected", **dict(zip(_REASON_KEYS, (reason, why), strict=True))}
    examples = [Rejection(0, line.place, why)]
    summary = replace(NO_ROWS, rows=1, rejected=1, reasons={reason: 1}, examples=examples)
    return dump_json(answer) + "\n", summary
