"""Time `reqlang validate` on a large CSV against a Polars script, and measure its peak memory.

    python benchmarks/files.py --data DIR

DIR holds credit/south_german_credit.csv and credit/credit.req. The rows are repeated in a
temporary folder, which needs room for ten times --megabytes. Both sides run as whole commands,
and their counts are compared before anything is timed. It runs on Linux and macOS.
"""

from __future__ import annotations

import argparse
import compileall
import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from timing import Race, fastest, run

MEMORY_TARGET = 600  # MB.
PEER = Path(__file__).with_name("files_peer.py")
PEER_FORMS = [(e, style) for e in ("streaming", "in-memory") for style in ("Enum", "is_in")]

Counts = dict[str, int]


def command(*words: object) -> tuple[dict, float]:
    """A Python command's JSON, and its peak resident memory in MB."""
    with subprocess.Popen([sys.executable, *map(str, words)], stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in (0, 1), f"{words} ended with status {process.returncode}"
    return json.loads(printed), usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def validate(rules: Path, file: Path, *options: object) -> tuple[Counts, float]:
    report, peak = command("-m", "reqlang", "validate", rules, file, "--json", *options)
    failed = {name: rule["failed"] + rule["unknown"] for name, rule in report["rules"].items()}
    return without_zeros({"rows": report["rows"]} | failed | report["invalid"]), peak


def by_hand(file: Path, form: tuple[str, str] = PEER_FORMS[0]) -> Counts:
    return without_zeros(command(PEER, file, *form)[0])


def without_zeros(counts: Counts) -> Counts:
    return {name: count for name, count in counts.items() if count}


def repeat(table: list[list[str]], file: Path, copies: int) -> None:
    header, body = as_csv(table[:1]), as_csv(table[1:])
    with file.open("wb") as out:
        out.write(header)
        out.writelines(body for _ in range(copies))


def as_csv(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def failing(table: list[list[str]]) -> list[list[str]]:
    """The same loans, of which 99 in 100 are approved for longer than the rules allow."""
    header, *rows = (list(row) for row in table)
    for at, row in enumerate(rows):
        if at % 100:
            row[header.index("duration")], row[header.index("credit_risk")] = "72", "good"
    return [header, *rows]


def race(rules: Path, file: Path) -> Race:
    forms = {f"Polars, {', '.join(form)}": partial(by_hand, file, form) for form in PEER_FORMS}
    best = fastest(forms)
    name = f"`reqlang validate`, {file.stat().st_size / 1e6:,.0f} MB CSV"
    return Race(name, lambda: validate(rules, file)[0], {best: forms[best]}, at_most=2)


def memory(rules: Path, file: Path, table: list[list[str]], copies: int) -> bool:
    """Print a row for each case, and return whether all met the target."""
    cases = [
        ("Clean", table, copies, []),
        ("Clean, ten times the size", table, 10 * copies, []),
        ("99% of rows fail", failing(table), copies, []),
        ("The same, with `--failures`", failing(table), copies, ["--failures", f"{file}.out.csv"]),
    ]
    print("\n| Data | Size | Rows | Peak memory | Target | |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    all_met = True
    for name, rows, times, options in cases:
        repeat(rows, file, 1)
        expected = {check: count * times for check, count in by_hand(file).items()}
        repeat(rows, file, times)
        counts, peak = validate(rules, file, *options)
        assert counts == expected, f"{counts} != {expected}"
        met = peak < MEMORY_TARGET
        print(
            f"| {name} | {file.stat().st_size / 1e6:,.0f} MB | {counts['rows']:,} | {peak:,.0f} MB "
            f"| under {MEMORY_TARGET} | {'met' if met else 'missed'} |",
            flush=True,
        )
        all_met &= met
    return all_met


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--megabytes", type=float, default=250)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    # Installing a wheel compiles it, as it did for the peer. A checkout may never have been.
    for package in ("reqlang", "reqlang_grammar", "reqlang_solvers"):
        compileall.compile_dir(find_spec(package).submodule_search_locations[0], quiet=1)
    rules = options.data / "credit" / "credit.req"
    with rules.with_name("south_german_credit.csv").open(newline="", encoding="utf-8") as source:
        table = list(csv.reader(source))
    copies = max(1, round(options.megabytes * 1e6 / len(as_csv(table[1:]))))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "credit.csv")
        repeat(table, file, copies)
        quick = run([race(rules, file)], options.repeats)
        small = memory(rules, file, table, copies)
    sys.exit(0 if quick and small else 1)


if __name__ == "__main__":
    main()
