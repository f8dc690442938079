"""The syntax of rule files: parsing, syntax errors, and printing a tree back to text."""

from reqlang_grammar.source import Diagnostic, Source
from reqlang_grammar.tree import Span

__all__ = ["Diagnostic", "Source", "Span"]
