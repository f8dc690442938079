"""The syntax of rule files: parsing, syntax errors, and printing a tree back to text."""

from reqlang_grammar import tree
from reqlang_grammar.decoding import decode
from reqlang_grammar.faults import SyntaxFault
from reqlang_grammar.limits import MAX_BYTES, MAX_DIGITS, MAX_NESTING, MAX_RULES, allow_depth
from reqlang_grammar.parser import parse, parse_expression
from reqlang_grammar.printing import unparse
from reqlang_grammar.rendering import printable, render
from reqlang_grammar.source import Diagnostic, Source
from reqlang_grammar.tree import Span
from reqlang_grammar.walking import children
from reqlang_grammar.words import compose, quote_name

__all__ = [
    "MAX_BYTES",
    "MAX_DIGITS",
    "MAX_NESTING",
    "MAX_RULES",
    "Diagnostic",
    "Source",
    "Span",
    "SyntaxFault",
    "allow_depth",
    "children",
    "compose",
    "decode",
    "parse",
    "parse_expression",
    "printable",
    "quote_name",
    "render",
    "tree",
    "unparse",
]
