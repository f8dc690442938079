"""`reqlang fmt`: rule files in the standard layout."""

from __future__ import annotations

import codecs
import difflib
import re
import sys
from pathlib import Path

import click

from reqlang.cli.options import FILE
from reqlang.cli.terminal import ALL_WELL, FINDINGS, TROUBLE, escaped_on_a_terminal, say
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.rule_files import read_bytes
from reqlang.io.rule_folders import rule_files_in
from reqlang.io.writing import open_output, print_data
from reqlang.language.error_log import syntax_errors
from reqlang.wording import counted
from reqlang_grammar import MAX_BYTES, Source, decode, format_source
from reqlang_grammar.decoding import encoding_of

_STANDARD_INPUT = Path("-")


@click.command()
@click.argument("rules", nargs=-1, required=True, type=FILE)
@click.option("--check", is_flag=True, help="Write nothing, and name the files that would change.")
@click.option("--diff", is_flag=True, help="Write nothing, and show what would change.")
def fmt(rules: tuple[Path, ...], check: bool, diff: bool) -> None:
    """Put rule files in the standard layout, keeping their meaning and their comments.

    A folder stands for the .req files under it, and - for standard input.
    With --check or --diff, exits 1 if a file would change.
    """
    if _STANDARD_INPUT in rules and len(rules) > 1:
        raise click.UsageError("- is standard input, and goes without other files.")
    paths, changed, failed = rule_files_in(rules), 0, 0
    for path in paths:
        try:
            changed += _format(path, check, diff)
        except ReqlangError as error:
            failed += 1
            say(str(error) if isinstance(error, RuleError) else f"error: {error}", err=True)
    if _STANDARD_INPUT not in rules:
        outcome = f"{changed} would change" if check or diff else f"{changed} changed"
        trouble = f", {failed} could not be formatted" if failed else ""
        say(f"{counted(len(paths), 'file')}: {outcome}{trouble}", err=True)
    sys.exit(TROUBLE if failed else FINDINGS if changed and (check or diff) else ALL_WELL)


def _format(path: Path, check: bool, diff: bool) -> bool:
    """Whether the layout was not the standard one."""
    piped = path == _STANDARD_INPUT
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if piped else read_bytes(path)
    with syntax_errors():
        source = decode(data, "<stdin>" if piped else str(path))
        text = format_source(source)
    changes = text != source.text
    if diff:
        with escaped_on_a_terminal():
            print_data(_difference(source, text))
    elif check:
        if changes:
            say(f"{source.name} would change")
    elif piped and sys.stdout.isatty():
        say(text.removesuffix("\n"))
    elif piped:
        click.echo(_encoded_like(data, text), nl=False)
    elif changes:
        with open_output(path, inputs=[]) as file:
            file.write(_encoded_like(data, text))
        say(f"{source.name} changed")
    return changes


def _encoded_like(original: bytes, text: str) -> bytes:
    """With the same encoding and byte order mark, and the line ending of its first line."""
    encoding = encoding_of(original)
    if encoding in ("utf-16", "utf-32"):  # These would write in this machine's byte order.
        encoding += "-le" if original.startswith(codecs.BOM_LE) else "-be"
    before = original.decode(encoding)
    ending = re.search(r"\r\n?|\n", before)
    mark = "\ufeff" * before.startswith("\ufeff")
    return (mark + text.replace("\n", ending[0] if ending else "\n")).encode(encoding)


def _difference(source: Source, text: str) -> str:
    before, after = (re.findall(r".*\n|.+", each) for each in (source.text, text))
    lines = difflib.unified_diff(before, after, source.name, source.name)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )
