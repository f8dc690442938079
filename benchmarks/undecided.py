"""The share of rule files on which `lint` leaves a question open, and the causes.

    python benchmarks/undecided.py [--seeds N] [--timeout SECONDS] [--show]

The files are those in examples/, the `req` blocks of the docs, and the first N of each shape
from the tests' two generators. The tables of our own files get a few made-up rows.
"""

from __future__ import annotations

import argparse
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import reqlang
from reqlang.analysis.lint import lint
from reqlang.analysis.results import Finding
from reqlang.engines.problem import Problem
from reqlang.evaluate.rule_file import RuleFile
from reqlang.io.tables import fill_tables
from reqlang.language.checker import check
from reqlang.language.types import BOOL, TEXT, Labels, RowType, SeqType, SetType, Table, Type
from reqlang_grammar import Source

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.generator import declarations, files, small  # noqa: E402
from tests.test_docs import PAGES, blocks  # noqa: E402

MAX_LENGTH = 4  # As `lint` has it.
ROWS = 5


def own_files() -> Iterator[tuple[str, str, str]]:
    for path in sorted((ROOT / "examples").glob("*.req")):
        yield "examples", path.name, path.read_text(encoding="utf-8")
    for page in PAGES:
        for block in blocks(page.name, page.read_text(encoding="utf-8")):
            if block.language == "req":
                yield "docs", f"{page.name}:{block.line}", block.text


def cell(kind: Type, row: int) -> object:
    if isinstance(kind, SetType):
        return [cell(kind.item, row)]
    if isinstance(kind, SeqType):
        return [cell(kind.item, row + at) for at in range(kind.bounds[0])]
    if isinstance(kind, RowType):
        return cell(kind.table.fields[0].type, row)
    if isinstance(kind, Labels):
        return kind.members[row % kind.size]
    if kind in (BOOL, TEXT):
        return row % 2 == 0 if kind == BOOL else f"row {row}"
    _, low, high = kind.extent
    return kind.public(min((low or 0) + row, math.inf if high is None else high))


def make_up_rows(tables: Sequence[Table]) -> None:
    def columns(table: Table) -> dict[str, list[object]]:
        return {f.name: [cell(f.type, row) for row in range(ROWS)] for f in table.fields}

    fill_tables(tables, {table.name: columns(table) for table in tables}, None)


def linted(seeds: int, timeout: float) -> Iterator[tuple[str, str, list[Finding]]]:
    """Each file's group, name and findings."""
    for group, name, text in own_files():
        program = check(Source(name, text), make_up_rows).without_dataset_rules()
        yield group, name, lint(Problem(RuleFile(program)), MAX_LENGTH, timeout, None)
    generators = (
        ("random, small", small.small, small.SHAPES),
        ("random, any", files.generate, declarations.SHAPES),
    )
    for group, generate, shapes in generators:
        for file in (generate(seed, shape) for shape in shapes for seed in range(seeds)):
            rules = reqlang.loads(file.text, tables=file.tables)
            yield group, f"{file.shape} {file.seed}", rules.lint(timeout=timeout)


def causes(note: Finding) -> set[str]:
    """The reasons that a note gives, without the names in them."""
    reasons = re.sub(r"`[^`]*`", "…", note.message).rpartition(": ")[2]
    return set(reasons.removeprefix("it is so as far as was checked, but ").split("; "))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=4, help="random files of each shape")
    parser.add_argument("--timeout", type=float, default=5, help="seconds for each file")
    parser.add_argument("--show", action="store_true", help="print each open question")
    options = parser.parse_args()

    total, undecided, by_cause = Counter(), Counter(), Counter()
    for group, name, findings in linted(options.seeds, options.timeout):
        notes = [finding for finding in findings if finding.kind == "undecided"]
        total[group] += 1
        undecided[group] += bool(notes)
        by_cause.update({cause for note in notes for cause in causes(note)})
        for note in notes if options.show else ():
            print(f"{group}, {name}: {note.message}", flush=True)

    rows = [(group, undecided[group], count) for group, count in total.items()]
    for group, some, count in (*rows, ("all", undecided.total(), total.total())):
        print(f"{group:<14} {some:>4} of {count:<4} {some / count:6.1%}")
    print("\nFiles by cause; one file may have several:")
    for cause, count in by_cause.most_common():
        print(f"{count:>4}  {cause}")


if __name__ == "__main__":
    main()
