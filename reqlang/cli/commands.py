"""The group that holds the commands."""

from __future__ import annotations

from collections import UserDict
from importlib import import_module
from typing import Any

import click

from reqlang.cli.terminal import Commands

_MODULES = [
    "validate",
    "verify",
    "check",
    "cost",
    "test",
    "lint",
    "fmt",
    "prove",
    "diff",
    "export",
    "import_",
    "init",
    "serve",
    "lsp",
]


class _OnDemand(UserDict[str, Any]):
    """A command's module loads when it is asked for, so that no command waits for the others."""

    def __getitem__(self, name: str) -> Any:
        if isinstance(module := self.data[name], str):
            self.data[name] = getattr(import_module(f"reqlang.cli.{module}"), module)
        return self.data[name]


@click.group(
    cls=Commands,
    commands=_OnDemand({module.rstrip("_"): module for module in _MODULES}),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="reqlang", message="reqlang %(version)s")
def main() -> None:
    """Check data against a rule file, and make a model's predictions obey it.

    Exit status: 0 if all is well, 1 if there are findings, 2 if the job could not be done.
    """
