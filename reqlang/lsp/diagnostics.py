"""What an editor underlines: the checker's errors, and lint's findings."""

from __future__ import annotations

import asyncio
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from lsprotocol import types
from lsprotocol.types import DiagnosticSeverity as Severity

from reqlang.data.examples import read_examples
from reqlang.errors import DataError, ReqlangError, RuleError
from reqlang.io.rule_files import read_source, resolver
from reqlang.language.checker import check_without_rows
from reqlang.lsp.documents import Document, Files
from reqlang_grammar import Source, Span, tree

_SEVERITIES = {"error": Severity.Error, "warning": Severity.Warning, "note": Severity.Information}


def errors(files: Files, root: Document, shown: Document | None = None) -> list[types.Diagnostic]:
    """The errors of `root` that need neither a table's rows nor a solver.

    With `shown`, a file that `root` includes, only those in that file or in its own includes.
    """

    def read(path: str) -> Source:
        if root.path is None:
            raise DataError("save this file first, since the path is relative to it")
        file = files.at(Path(path))
        return file.source if file is not None and file in files.open else read_source(path)

    try:
        if program := check_without_rows(root.source, resolver(root.source, read)):
            read_examples(program, program.examples)
    except RuleError as error:
        found = []
        for each in error.diagnostics:
            message = f"{each.message}\nhelp: {each.help}" if each.help else each.message
            home = _home(files, root, each.place.file)
            if shown is None or home in files.tree_of(shown):
                found.append(_diagnostic(files, shown or root, home, each.place.span, message))
        return found
    return []


def errors_in_context(
    files: Files, document: Document, alone: list[types.Diagnostic]
) -> list[types.Diagnostic]:
    """A fragment's errors as a part of the files that include it, and any other file's `alone`."""
    includers = files.includers_of_fragment(document) if document.parsed else []
    found = [each for root in includers for each in errors(files, root, document)]
    return [each for n, each in enumerate(found) if each not in found[:n]] if includers else alone


def is_saved(files: Files, document: Document) -> bool:
    """Whether the disk has this text, and that of every file that it includes."""
    with suppress(ReqlangError):
        return all(
            each.path is not None and read_source(each.path).text == each.source.text
            for each in files.tree_of(document)
        )
    return False


async def findings(files: Files, document: Document) -> list[types.Diagnostic]:
    """Those of the saved file. Lint runs as another process, which cancelling ends at once."""
    # With -P, no module is imported from the folder that the editor has open.
    command = [sys.executable, "-P", "-m", "reqlang", "lint", "--json", str(document.path)]
    # Not asyncio's own, which can hang if the loop ends while the process starts.
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    try:
        output, _ = await asyncio.to_thread(process.communicate)
    finally:
        process.kill()
    try:
        report = json.loads(output)
    except ValueError:
        cause = f"`reqlang lint` ended with status {process.returncode}"
        report = {"findings": [], "unreadable": [{"message": cause}]}
    notes = (f"not linted: {each['message']}" for each in report["unreadable"])
    return [
        *(_finding(files, document, each) for each in report["findings"]),
        *(_diagnostic(files, document, document, tree.NOWHERE, note, "note") for note in notes),
    ]


def _finding(files: Files, document: Document, finding: dict[str, Any]) -> types.Diagnostic:
    home = _home(files, document, finding["file"])
    start = home.source.offset(finding["line"], finding["column"])
    span = Span(start, home.source.line_span(start).end)
    message = "\n".join(filter(None, [finding["message"], finding["command"]]))
    return _diagnostic(files, document, home, span, message, finding["severity"], finding["kind"])


def _home(files: Files, document: Document, name: str) -> Document:
    """The document of the file that an error or a finding names."""
    if name == document.source.name:
        return document
    # A file that is not text has no document, and its error is shown at its start.
    return files.at(Path(name)) or Document(Path(name).absolute().as_uri(), "", document.codec)


def _diagnostic(
    files: Files,
    document: Document,
    home: Document,
    span: Span,
    message: str,
    severity: str = "error",
    code: str | None = None,
) -> types.Diagnostic:
    """What lies in another file is shown on the `include` that leads there."""
    related = None
    if home is not document:
        place = types.Location(home.uri, home.range(span))
        related = [types.DiagnosticRelatedInformation(place, message)]
        message = f"{Path(home.source.name).name}:{place.range.start.line + 1}: {message}"
        includes = [each for each in document.statements if isinstance(each, tree.Include)]
        leading = (
            each.path.span
            for each in includes
            if (file := files.included(document, each)) and home in files.tree_of(file)
        )
        span = next(leading, tree.NOWHERE)
    return types.Diagnostic(
        document.range(span),
        message,
        severity=_SEVERITIES[severity],
        code=code,
        source="reqlang",
        related_information=related,
    )
