"""Layered decision diagrams: compile a finite problem once, then solve it for many rows."""

from reqlang_solvers.diagram.build import compile_diagram
from reqlang_solvers.diagram.diagram import Diagram
from reqlang_solvers.diagram.limits import TooLarge

__all__ = ["Diagram", "TooLarge", "compile_diagram"]
