"""The `reqlang` command: arguments in, exit status out."""

from reqlang.cli.commands import main

__all__ = ["main"]
