import ast
import datetime
import json
import random
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

from reqlang_grammar import SyntaxFault, children, quote_name, tree, unparse
from reqlang_grammar.tree import Name, Number
from tests.support.syntax import expression, statements

UNRESERVED = (
    "input output type table let assume rule optional set seq of row missing from date count"
)
RESERVED = "and or not implies iff if then else forall exists in is where for true false"


def test_every_kind_of_statement():
    text = """
        input a, b: optional real in -1.5..  # A comment.
        output tags: seq[8] of {O, "B-PER",}
        type Digit = {-1..9, 12}
        table films from 'f.csv' {id: int in ..5, sequels: optional set of row of films,}
        let twice(n,) = n
        assume sane: true
        rule r "Why": false
    """
    digits = (tree.Range(Number(-1), Number(9)), Number(12))
    tags = tree.EnumType((Name("O"), tree.String("B-PER")))
    real = tree.NamedType(Name("real"), Number(Fraction(-3, 2)))
    columns = (
        tree.FieldDeclaration(Name("id"), tree.NamedType(Name("int"), None, Number(5)), False),
        tree.FieldDeclaration(Name("sequels"), tree.SetType(tree.RowType(Name("films"))), True),
    )
    assert statements(text) == (
        tree.Declaration("input", (Name("a"), Name("b")), real, True),
        tree.Declaration("output", (Name("tags"),), tree.SeqType(tags, Number(8)), False),
        tree.TypeAliasStatement(Name("Digit"), tree.EnumType(digits)),
        tree.Table(Name("films"), tree.String("f.csv"), columns),
        tree.Let(Name("twice"), (Name("n"),), Name("n")),
        tree.Rule("assume", Name("sane"), None, tree.Boolean(True)),
        tree.Rule("rule", Name("r"), tree.String("Why"), tree.Boolean(False)),
    )


@pytest.mark.parametrize("text", ["", " \n", "# Only a comment"])
def test_a_file_may_be_empty(text):
    assert statements(text) == ()


@pytest.mark.parametrize("word", UNRESERVED.split())
def test_other_keywords_are_ordinary_names(word):
    text = (
        "input @, @: int in 0.. input @: {@, @} type @ = row of @ table @ {@: int} let @(@) = @ "
        'table @ from "t" {@: int} rule @: @ > @.@ assume @ "m": forall @ in @ where @: @(@) '
        "rule @: @ is missing output @: set of {@}"
    )
    bare = statements(text.replace("@", word))
    assert len(bare) == 10
    assert bare == statements(text.replace("@", f"`{word}`"))


@pytest.mark.parametrize("word", sorted(set(UNRESERVED.split()) - {"optional"}))
def test_other_keywords_may_name_a_type(word):
    first, second = statements(f"input a: {word} input b: optional {word}")
    assert first.type == second.type == tree.NamedType(Name(word))


@pytest.mark.parametrize("word", RESERVED.split())
def test_reserved_words_need_backticks(word):
    with pytest.raises(SyntaxFault, match="reserved word"):
        statements(f"input {word}: int")
    assert expression(quote_name(word)) == Name(word)


@pytest.mark.parametrize(
    "word",
    [
        "order",
        "android",
        "notes",
        "iffy",
        "_1",
        "Größe",
        "年齢",
        "आयु",
        "อายุ",
        "نیم\u200cسال",
        "orী",
    ],
)
def test_names_of_any_script(word):
    assert expression(word) == Name(word)
    assert quote_name(word) == word


@pytest.mark.parametrize(
    "name", ["Loan Amount ($)", "2x", "٣a", "a#b", "a\nb", "m²", "a` or `b", ""]
)
def test_any_name_can_be_quoted(name):
    assert quote_name(name).startswith("`")
    assert expression(quote_name(name)) == Name(name)


def test_names_and_strings_are_composed():
    assert expression("e\u0301") == expression("`e\u0301`") == Name("é")
    assert expression('"e\u0301"') == expression(r'"e\u0301"') == tree.String("é")


def test_composition_agrees_with_python():
    rng = random.Random(2)
    for _ in range(500):
        text = "".join(rng.choices("aeệÅ\u212b\u0301\u0323\u0344\u0f73\u1100\u1161각", k=8))
        assert expression(f"'{text}'").text == unicodedata.normalize("NFC", text)


def test_no_break_spaces_are_spaces():
    assert expression("a\u00a0and\u202fb\u3000") == expression("a and b")


@pytest.mark.parametrize(
    "text", ["0", "00", "1_000", "0.1", ".5", "5.", "1e-9", "1E+3", "01.50e02"]
)
def test_numbers_are_exact(text):
    value = expression(text).value
    assert value == Fraction(text)
    assert isinstance(value, int) == isinstance(ast.literal_eval(text), int)


@pytest.mark.parametrize(("low", "high"), [("0", "9"), ("0.5", "1.5"), ("0", ".5"), ("a", "b.c")])
def test_a_number_leaves_the_dots_of_a_range(low, high):
    assert expression(f"{low}..{high}") == tree.Range(expression(low), expression(high))


def test_dates():
    leap_day = tree.Date(datetime.date(2024, 2, 29))
    assert expression("2024-02-29..2024-02-29") == tree.Range(leap_day, leap_day)
    assert expression("2024-02-29-1") == tree.Addition(("-",), (leap_day, Number(1)))
    assert isinstance(expression("2024-10-100"), tree.Addition)


@pytest.mark.parametrize("text", ["", "a # b", "it's", 'say "x"', "\\n\n\t\b\f\r/\0", "é😀"])
def test_strings_have_the_escapes_of_json(text):
    quoted = json.dumps(text)
    assert expression(quoted) == tree.String(text)
    assert expression("'" + quoted[1:-1].replace("'", "\\'") + "'") == tree.String(text)


@pytest.mark.parametrize(
    ("text", "grouped"),
    [
        ("a iff b implies c implies d or e", "a iff (b implies (c implies (d or e)))"),
        ("a or b and not c == d", "a or (b and (not (c == d)))"),
        ("-2 ** 2", "-(2 ** 2)"),
        ("a-1", "a - 1"),
        ("not a + 1 not in b - 1..c * 2", "not ((a + 1) not in ((b - 1)..(c * 2)))"),
        ("a + b is not missing and c", "((a + b) is not missing) and c"),
        ("-s[0].a ** 2", "-(((s[0]).a) ** 2)"),
        ("a and forall x in s: b or c iff d", "a and (forall x in s: ((b or c) iff d))"),
        ("not exists x in s: a and b", "not (exists x in s: (a and b))"),
        ("a iff if b then c implies d", "a iff (if b then (c implies d))"),
        ("a or if b then c else d + 1 or e", "a or (if b then c else ((d + 1) or e))"),
        ("if a then b else if c then d else e", "if a then b else (if c then d else e)"),
        ("if a then forall x in s: b else c", "if a then (forall x in s: b) else c"),
        ("if a then f(if b then c) else d", "if a then f((if b then c)) else d"),
        ("forall x in s where if a then b: c", "forall x in s where (if a then b): c"),
        ("forall x in s where exists y in t: a: b", "forall x in s where (exists y in t: a): b"),
        (
            "sum(if a then 1 else 2 for a in 0..n - 1)",
            "sum((if a then 1 else 2) for a in (0..(n - 1)))",
        ),
        ("f(a in {1..3, 5,}, {},)", "f((a in {(1..3), 5}), {})"),
    ],
)
def test_binding(text, grouped):
    assert expression(text) == expression(grouped)


def random_python(rng, depth):
    if depth == 0:
        return rng.choice("abc")
    signs = ["or", "and", "and not", "==", "<", ">=", "+", "-", "*", "/", "//", "%", "**"]
    left, right = (random_python(rng, rng.randrange(depth)) for _ in range(2))
    form = rng.choice(
        ["{} {} {}"] * 3 + ["-{} {} {}", "({} {} {})", "f({} {} {})", "s[{} {} {}].a"]
    )
    return form.format(left, rng.choice(signs), right)


def as_python(node):
    """The tree as Python text, with parentheses round every part."""
    parts = [f"({as_python(child)})" for child in children(node)]
    match node:
        case tree.Name(text):
            return text
        case tree.Connective(sign) | tree.Arithmetic(sign):
            return f" {sign} ".join(parts)
        case tree.Comparison(signs) | tree.Addition(signs):
            return "".join(sign + part for sign, part in zip(["", *signs], parts, strict=True))
    forms = {
        tree.Not: "not {}",
        tree.Negation: "-{}",
        tree.Call: "f({})",
        tree.Index: "{}[{}]",
        tree.Attribute: "{}.a",
    }
    return forms[type(node)].format(*parts)


def test_operators_group_as_in_python():
    rng = random.Random(1)
    for _ in range(500):
        text = random_python(rng, 5)
        assert ast.dump(ast.parse(as_python(expression(text)))) == ast.dump(ast.parse(text))


def expression_nodes(text):
    nodes = [expression(text)]
    for node in nodes:
        nodes.extend(children(node))
    return nodes


def test_spans_hold_inner_parentheses_but_not_outer_ones():
    text = "(not (a + 1) * f(b).c > sum(x for x in (s) where p))"
    assert [text[slice(*node.span)] for node in expression_nodes(text)] == [
        "not (a + 1) * f(b).c > sum(x for x in (s) where p)",
        "(a + 1) * f(b).c > sum(x for x in (s) where p)",
        "(a + 1) * f(b).c",
        "sum(x for x in (s) where p)",
        *["a + 1", "f(b).c", "s", "p", "x", "a", "1", "f(b)", "b"],
    ]


def test_a_statement_spans_its_own_text():
    pieces = ["input a: real in 0..", "table t {a: int}", "rule `r`: (a)"]
    text = " # Why.\n".join(pieces)
    assert [text[slice(*statement.span)] for statement in statements(text)] == pieces


def test_threads_share_the_parser():
    texts = [" or ".join(f"a{n} == {i}" for i in range(200)) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        assert [unparse(node) for node in pool.map(expression, texts)] == texts


def test_importing_builds_no_parser():
    code = "import lark; lark.Lark = None; import reqlang_grammar; print('imported')"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "imported"


def test_r_is_a_prefix_unless_it_names_a_rule():
    (rule,) = statements(r"""rule r"a \"b\"": t == r"\d\" or t == r'"' """)
    assert (rule.name, rule.message) == (Name("r"), tree.String('a "b"'))
    assert [each.operands[1].text for each in rule.condition.operands] == ["\\d\\", '"']
