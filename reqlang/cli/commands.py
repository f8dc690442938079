"""The group that holds the commands."""

from __future__ import annotations

import click

from reqlang.cli.check import check
from reqlang.cli.cost import cost
from reqlang.cli.diff import diff
from reqlang.cli.export import export
from reqlang.cli.import_ import import_
from reqlang.cli.init import init
from reqlang.cli.lint import lint
from reqlang.cli.prove import prove
from reqlang.cli.terminal import Commands
from reqlang.cli.validate import validate
from reqlang.cli.verify import verify


@click.group(
    cls=Commands,
    commands=[validate, verify, check, cost, lint, prove, diff, export, import_, init],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="reqlang", message="reqlang %(version)s")
def main() -> None:
    """Check data against a rule file, and make a model's predictions obey it.

    Exit status: 0 if all is well, 1 if there are findings, 2 if the job could not be done.
    """
