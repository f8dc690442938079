"""What a command checked, in the formats that CI systems read: JUnit, SARIF and GitHub's."""

from __future__ import annotations

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeAlias
from urllib.parse import quote

import click

from reqlang.cli.terminal import ALL_WELL, FINDINGS, TROUBLE, say
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.rule_files import UnreadableRules
from reqlang_grammar import printable

Level: TypeAlias = Literal["error", "warning", "note", "skipped", "passed"]


@dataclass(frozen=True)
class Entry:
    """One rule, example or finding. It is an error only if it makes the command fail."""

    name: str
    kind: str  # What SARIF calls its rule.
    level: Level
    message: str
    file: str
    line: int = 1
    column: int = 1

    @classmethod
    def of_error(cls, path: Path, error: ReqlangError) -> Entry:
        """For a file that could not be checked, so that no report passes it in silence."""
        if isinstance(error, RuleError):
            file = error.diagnostics[0].place.file if error.diagnostics else str(path)
            return cls(
                "load_error", "load_error", "error", str(error), file, error.line, error.column
            )
        return cls("unreadable", "unreadable", "error", str(error), str(path))

    @property
    def text(self) -> str:
        return "\n".join(map(printable, self.message.split("\n")))


def junit(command: str, entries: Sequence[Entry]) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    levels = Counter(entry.level for entry in entries)
    counts = {"tests": len(entries), "failures": levels["error"], "skipped": levels["skipped"]}
    totals = {"name": f"reqlang {command}", "errors": "0"} | {k: str(n) for k, n in counts.items()}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", totals)
    for entry in entries:
        file = printable(entry.file)
        place = {"classname": file, "file": file, "line": str(entry.line)}
        case = SubElement(suite, "testcase", place, name=printable(entry.name))
        summary = entry.text.partition("\n")[0]
        if entry.level == "error":
            SubElement(
                case, "failure", message=summary, type=printable(entry.kind)
            ).text = entry.text
        elif entry.level == "skipped":
            SubElement(case, "skipped", message=summary)
        elif entry.level != "passed":  # JUnit has no warnings.
            SubElement(case, "system-out").text = f"{entry.level}: {entry.text}"
    indent(root)
    # ASCII reads the same in whatever encoding a shell redirects it.
    return str(tostring(root, encoding="us-ascii"), "ascii")


def sarif(command: str, entries: Sequence[Entry]) -> str:
    from importlib.metadata import version

    shown = [entry for entry in entries if entry.level != "passed"]
    driver = {
        "name": "reqlang",
        "version": version("reqlang"),
        "rules": [{"id": kind} for kind in dict.fromkeys(entry.kind for entry in shown)],
    }
    run = {
        "tool": {"driver": driver},
        "automationDetails": {"id": f"reqlang/{command}/"},
        "columnKind": "unicodeCodePoints",
        "results": [_sarif_result(entry) for entry in shown],
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_result(entry: Entry) -> dict[str, Any]:
    path = Path(entry.file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {"startLine": entry.line, "startColumn": entry.column}
    # In SARIF's messages, brackets can make a link, and braces a placeholder.
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {
        "ruleId": entry.kind,
        "level": "note" if entry.level == "skipped" else entry.level,
        "message": {"text": entry.text.translate(str.maketrans(escapes))},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}],
    }


def github(command: str, entries: Sequence[Entry]) -> str:
    """Workflow commands, one to a line, which GitHub Actions shows as annotations."""
    in_text = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
    in_property = in_text | str.maketrans({":": "%3A", ",": "%2C"})
    lines = []
    for entry in entries:
        if entry.level != "passed":
            word = entry.level if entry.level in ("error", "warning") else "notice"
            title = f"reqlang {command}: {entry.name}"
            place = {"file": entry.file, "line": entry.line, "col": entry.column, "title": title}
            named = ",".join(f"{k}={str(v).translate(in_property)}" for k, v in place.items())
            lines.append(f"::{word} {named}::{entry.text.translate(in_text)}")
    return "\n".join(lines)


_WRITERS: dict[str, Callable[[str, Sequence[Entry]], str]] = {
    "junit": junit,
    "sarif": sarif,
    "github": github,
}

report_option = click.option(
    "--report",
    "report_format",
    type=click.Choice(list(_WRITERS)),
    help="Report in a format that CI systems read.",
)


def refuse_both(report_format: str | None, as_json: bool) -> None:
    if report_format and as_json:
        raise click.UsageError("give either --report or --json")


def print_report(report_format: str, entries: Iterable[Entry], *, err: bool = False) -> None:
    command = click.get_current_context().command.name or ""
    if text := _WRITERS[report_format](command, list(entries)):
        say(text, err=err)


class Reporter:
    """Collects what a command finds in several rule files, then prints that and exits."""

    def __init__(self, report_format: str | None, as_json: bool) -> None:
        refuse_both(report_format, as_json)
        self.is_text = not (report_format or as_json)
        self.entries: list[Entry] = []
        self.unreadable: list[dict[str, str]] = []
        self._format = report_format

    def add_error(self, path: Path, error: ReqlangError) -> None:
        self.unreadable.append({"file": str(path), "message": str(error)})
        self.entries.append(Entry.of_error(path, error))
        place = "" if isinstance(error, UnreadableRules) else f"{path}: "
        say(str(error) if isinstance(error, RuleError) else f"error: {place}{error}", err=True)

    def exit(self, ok: bool, details: Mapping[str, object]) -> NoReturn:
        """Print the report that was asked for. `details` go into the JSON."""
        if self._format:
            print_report(self._format, self.entries)
        elif not self.is_text:
            whole = {"ok": ok and not self.unreadable, **details, "unreadable": self.unreadable}
            say(json.dumps(whole, indent=2))
        sys.exit(TROUBLE if self.unreadable else ALL_WELL if ok else FINDINGS)
