"""The flags that say how to read a data file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from reqlang.io import ReadOptions
from reqlang.io.options import DATE_ORDERS, DECIMALS, FORMATS
from reqlang.wording import named, quoted


def _columns(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> object:
    columns = {}
    for pair in pairs:
        name, sign, header = pair.partition("=")
        if not (name and sign):
            raise click.BadParameter(f"expected NAME=HEADER, got {quoted(pair)}")
        if name in columns:
            raise click.BadParameter(f"{named(name)} is given twice")
        columns[name] = header
    return columns or None


_FLAGS = [
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or position."),
    click.option("--separator", metavar="MARK", help="What stands between cells, or `tab`."),
    click.option("--encoding", metavar="NAME", help="The encoding of text, such as cp1250."),
    click.option("--header-line", type=int, metavar="N", help="The line that names the columns."),
    click.option("--decimal", type=click.Choice(DECIMALS), help="The decimal mark."),
    click.option("--dates", type=click.Choice(DATE_ORDERS), help="The order in 01/02/2024."),
    click.option(
        "--years-from", type=int, metavar="YEAR", help="The earliest year that two digits mean."
    ),
    click.option("--format", type=click.Choice(FORMATS), help="The format, whatever the suffix."),
    click.option(
        "--column",
        "columns",
        metavar="NAME=HEADER",
        multiple=True,
        callback=_columns,
        help="The column for a declared name, by header or position from 1.",
    ),
]


def with_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags, and pass them on together as `reading`."""

    @wraps(command)
    def gathered(*args: Any, **values: Any) -> Any:
        reading = ReadOptions(**{each.name: values.pop(each.name) for each in fields(ReadOptions)})
        return command(*args, reading=reading, **values)

    decorated: Callable[..., Any] = gathered
    for flag in reversed(_FLAGS):
        decorated = flag(decorated)
    return decorated
