"""A program in, another tool's text out."""

from __future__ import annotations

from reqlang.analysis.formats.exported import Exported
from reqlang.analysis.formats.to_dimacs import dimacs_lines
from reqlang.analysis.formats.to_smtlib import smtlib_lines
from reqlang.language.program import Program

WRITERS = {"smtlib": smtlib_lines, "dimacs": dimacs_lines}


def export_rules(program: Program, dialect: str, max_length: int = 4) -> str:
    """Raises `UnsupportedError`, which names the rule, where the format cannot hold it."""
    return "\n".join(WRITERS[dialect](Exported(program, max_length))) + "\n"
