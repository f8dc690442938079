"""The syntax of rule files: parsing, syntax errors, printing and formatting."""

from reqlang_grammar import tree
from reqlang_grammar.decoding import decode
from reqlang_grammar.diagnostics import (
    Diagnostic,
    PlacedDiagnostic,
    SyntaxFault,
    as_code,
    printable,
    render,
    shorten,
)
from reqlang_grammar.formatting import format_source
from reqlang_grammar.lexer import comments
from reqlang_grammar.limits import MAX_BYTES, MAX_DIGITS, MAX_NESTING, MAX_RULES, allow_depth
from reqlang_grammar.names import compose, quote_name
from reqlang_grammar.parser import parse, parse_expression
from reqlang_grammar.printing import unparse
from reqlang_grammar.source import Place, Source, Sources
from reqlang_grammar.suggestions import did_you_mean, nearest
from reqlang_grammar.tree import Span, children

__all__ = [
    "MAX_BYTES",
    "MAX_DIGITS",
    "MAX_NESTING",
    "MAX_RULES",
    "Diagnostic",
    "Place",
    "PlacedDiagnostic",
    "Source",
    "Sources",
    "Span",
    "SyntaxFault",
    "allow_depth",
    "as_code",
    "children",
    "comments",
    "compose",
    "decode",
    "did_you_mean",
    "format_source",
    "nearest",
    "parse",
    "parse_expression",
    "printable",
    "quote_name",
    "render",
    "shorten",
    "tree",
    "unparse",
]
