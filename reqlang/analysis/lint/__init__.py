"""`lint`: the faults of one rule file, over all its inputs."""

from reqlang.analysis.lint.phases import lint

__all__ = ["lint"]
