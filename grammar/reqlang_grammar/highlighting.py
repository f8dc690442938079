"""A Pygments lexer for rule files. Pygments finds it by its entry point."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from pygments import token
from pygments.lexer import RegexLexer, bygroups

from reqlang_grammar.lexer import WORD_PART
from reqlang_grammar.names import RESERVED, STATEMENT_WORDS

CONSTANTS = ("true", "false", "missing")
TYPES = ("bool", "int", "real", "decimal", "text", "date", "timestamp", "duration")
# These and the words that start statements are also good names, so what follows them decides.
CLAUSE_WORDS = (
    *("optional", "row", "set", "seq", "ranking", "of", "from", "tolerate"),
    *("by", "weight", "with", "breaks", "allows"),
)


def _one_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(words))})(?!{WORD_PART})"


_NAME = rf"(?:{WORD_PART}+|(?:`[^`]*`)+)"
_OPERAND_FOLLOWS = rf"""(?=[ \t]+(?!{_one_of(RESERVED)})(?:{WORD_PART}|["'`{{]))"""


class ReqLexer(RegexLexer):
    name = "reqlang"
    aliases: ClassVar = ["req", "reqlang"]
    filenames: ClassVar = ["*.req"]
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"\s+", token.Whitespace),
            (r"#.*", token.Comment.Single),
            (r"""r(?:"[^"\n]*"|'[^'\n]*')""", token.String.Regex),
            (r"""f?(?:"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?)""", token.String),
            (r"\d{4}-\d\d-\d\d(?:T[\d:]+(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?)?", token.Literal.Date),
            (r"(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?[\d_]+)?", token.Number),
            (r"[=!<>]=|\.\.|[-+*/%<>=]", token.Operator),
            (rf"(\.)({_NAME})", bygroups(token.Punctuation, token.Name.Attribute)),
            (r"[:,.()\[\]{}]", token.Punctuation),
            (_one_of(CONSTANTS), token.Keyword.Constant),
            (_one_of(RESERVED), token.Keyword),
            (_one_of(STATEMENT_WORDS) + _OPERAND_FOLLOWS, token.Keyword.Declaration),
            (_one_of(CLAUSE_WORDS) + _OPERAND_FOLLOWS, token.Keyword),
            (r"(?:seq|ranking)(?=\[[\d_. ]*\]\s*of\b)|passes(?=[ \t]*(?:#|$))", token.Keyword),
            (_one_of(TYPES) + r"(?!\s*:)", token.Keyword.Type),
            (rf"{_NAME}(?=\()", token.Name.Function),
            (_NAME, token.Name),
        ]
    }
