"""`reqlang init`: a first rule file for a data set, or a JSON Schema."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

import click

from reqlang.cli.options import FILE, with_data_options
from reqlang.cli.terminal import say
from reqlang.drafting import draft_from_schema, draft_rules
from reqlang.errors import DataError
from reqlang.io import ReadOptions
from reqlang.io.writing import write_text
from reqlang.wording import escaped


@click.command()
@click.argument("data", nargs=-1, type=click.Path(readable=False))
@click.option("-o", "target", type=FILE, metavar="FILE", help="Write a new file. Never overwrites.")
@click.option(
    "--output",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="Declare this column as a model's output. May be repeated.",
)
@click.option(
    "--schema",
    type=FILE,
    metavar="FILE",
    help="In place of DATA: declare the output that this JSON Schema or tool describes.",
)
@with_data_options
def init(
    data: tuple[str, ...],
    target: Path | None,
    outputs: tuple[str, ...],
    schema: Path | None,
    reading: ReadOptions,
) -> None:
    """Write the declarations that fit DATA, as a first rule file.

    Several files count as one data set. Without -o, the text goes to standard output.
    """
    if schema is None and not data:
        raise click.UsageError("Missing argument 'DATA...', or --schema FILE.")
    if schema is None:
        draft = partial(draft_rules, data, outputs, reading)
    elif data or len(outputs) > 1 or reading != ReadOptions():
        raise click.UsageError("--schema takes no DATA or reading flag, and at most one --output.")
    else:
        draft = partial(draft_from_schema, schema, outputs[0] if outputs else None)
    if target is None or target == Path("-"):
        click.echo(draft().encode(), nl=False)  # UTF-8 in any locale.
        return
    _refuse_to_overwrite(target)
    text = draft()
    _refuse_to_overwrite(target)  # Reading may have taken minutes.
    write_text(text, target, inputs=[])
    say(f"Wrote {target}. Add rules to it, and try them with `reqlang validate`.", err=True)


def _refuse_to_overwrite(target: Path) -> None:
    if os.path.lexists(target):
        raise DataError(f"{escaped(str(target))} already exists; choose another name, or remove it")
