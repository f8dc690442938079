"""The solver's review of one rule file."""

from reqlang.analysis.lint.phases import lint

__all__ = ["lint"]
