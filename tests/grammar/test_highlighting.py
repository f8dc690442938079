import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from pygments import token

from reqlang.language.types import SCALARS
from reqlang_grammar import unparse
from reqlang_grammar.highlighting import CLAUSE_WORDS, CONSTANTS, TYPES, ReqLexer
from reqlang_grammar.lexer import scan
from reqlang_grammar.names import RESERVED, STATEMENT_WORDS
from tests.support.generator.files import seeds
from tests.support.syntax import real_rule_texts
from tests.support.trees import RandomTrees

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"


def highlighted(text):
    return list(ReqLexer(stripnl=False).get_tokens(text))


def test_the_lexer_reads_whole_files_and_finds_the_parser_s_literals():
    for text in [*real_rule_texts(), *(unparse(RandomTrees(s).file()) for s in seeds(50))]:
        pieces = highlighted(text)
        assert "".join(piece for _, piece in pieces) == text
        assert token.Error not in dict(pieces)
        literals = [piece.removeprefix("f") for kind, piece in pieces if kind in token.Literal]
        assert literals == [t.text for t in scan(text) if t.type in ("STRING", "NUMBER", "DATE")]


@pytest.mark.parametrize(
    ("text", "keywords"),
    [
        ("input weight, date: optional seq[3] of int", "input optional seq of int"),
        ('rule order "if": weight in 1..2 and a.type is missing # or', "rule in and is missing"),
        ("example a: b with {text: true} passes", "example with true passes"),
    ],
)
def test_a_word_is_a_keyword_only_where_it_acts_as_one(text, keywords):
    found = [piece for kind, piece in highlighted(text) if kind in token.Keyword]
    assert found == keywords.split()


def test_the_lexer_knows_the_words_of_the_language():
    grammar = files("reqlang_grammar").joinpath("req.lark").read_text(encoding="utf-8")
    words = set(re.findall(r'"([a-z]{2,})"', re.sub(r"(?m)^//.*", "", grammar)))
    assert words == {*RESERVED, *STATEMENT_WORDS, *CLAUSE_WORDS, *CONSTANTS, "passes"}
    assert set(TYPES) == {"decimal", *(kind.spelling for kind in SCALARS)}


def test_the_textmate_grammar_knows_the_same_words():
    def read(name):
        return json.loads((EXTENSION / name).read_text(encoding="utf-8"))

    offered = read("package.json")["contributes"]
    assert read(offered["languages"][0]["configuration"])["comments"]["lineComment"] == "#"
    grammar = read(offered["grammars"][0]["path"])
    assert grammar["scopeName"] == offered["grammars"][0]["scopeName"]
    lists = {
        pattern["name"]: [set(words.split("|")) for words in found]
        for pattern in grammar["patterns"]
        if (found := re.findall(r"\\b\(\?:([a-z|]+)\)\\b", pattern.get("match", "")))
    }
    assert lists == {
        "constant.language.req": [set(CONSTANTS)],
        "keyword.control.req": [RESERVED],
        "storage.type.req": [set(STATEMENT_WORDS), RESERVED],
        "keyword.other.req": [set(CLAUSE_WORDS), RESERVED],
        "keyword.other.example.req": [{"passes"}],
        "support.type.req": [set(TYPES)],
    }
