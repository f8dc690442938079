import pytest

from reqlang_grammar import SyntaxFault
from tests.support.syntax import expression, refusal

SIGNS = {
    "=": "==",
    "===": "==",
    "&&": "and",
    "&": "and",
    "||": "or",
    "|": "or",
    "!": "not",
    "->": "implies",
    "=>": "implies",
    "<->": "iff",
    "<=>": "iff",
    "<>": "!=",
    "!==": "!=",
    "=<": "<=",
    "≤": "<=",
    "^": "**",
    "−": "-",
    "%in%": "in",
}

# The text, what is underlined, the message, and a part of the help.
IN_A_RULE = [
    ("a order", "order", "expected an operator or a new statement, found `order`", "backticks"),
    (
        "a implys b",
        "implys",
        "expected an operator or a new statement, found `implys`",
        "`implies`?",
    ),
    ("a\n b", "b", "expected an operator or a new statement, found `b`", "with `and`"),
    ("a > 1 // must hold", "//", "`//` does not start a comment", "`#`"),
    ("a > 1 -- must hold", "--", "`--` does not start a comment", "`#`"),
    ("a /* why */", "/*", "`/*` does not start a comment", "`#`"),
    ("a // b AND c", "AND", "`AND` must be in lower case", "`and`"),
    ("NOT a", "NOT", "`NOT` must be in lower case", "`not`"),
    ("a xor b", "xor", "`xor` is not an operator", "`a != b`"),
    ("a;", ";", "`;` is not needed", "remove it"),
    ("a == “x”", "“", "`“` is not a straight quote", '`"`'),
    (
        "a\u200b",
        "\u200b",
        "there is an invisible character here, U+200B ZERO WIDTH SPACE",
        "remove",
    ),
    ("f（a）", "（", "`（` has no meaning here", "plain `(`"),
    ("a > $5", "$", "`$` has no meaning here", "backticks"),
    ("a > 5%", "%", "`%` is a remainder, not a percentage", "`0.05`"),
    ("a > +1", "+", "`+` needs a value on its left", "remove it"),
    ("a is null", "null", "expected `missing`, found `null`", "`is missing`"),
    ("a is not None", "None", "expected `missing`, found `None`", "`is not missing`"),
    ("a is true", "true", "expected `missing`, found `true`", "`==`"),
    ("a not b", "b", "expected `in`, found `b`", "`!=`"),
    ("a in [1, 2]", "[", "square brackets do not make a list", "`{a, b}`"),
    ("a in (1, 2)", "(", "parentheses do not make a list", "`{a, b}`"),
    ("s[1:2]", ":", "a sequence cannot be sliced", "`forall"),
    ("t.lower()", "lower", "a function cannot be called with a dot", "`lower(a)`"),
    ("a if c else b", "if", "`if` cannot follow a value", "`if c then a else b`"),
    ("sum(a for a in s if a)", "if", "a filter starts with `where`, not `if`", "`where`"),
    ("a for a in s", "for", "`for` cannot stand here", "`forall"),
    ("if a: b", ":", "expected `then`, found `:`", "`if a then b`"),
    ("a then b", "then", "this `then` has no `if`", None),
    ("forall x, y in s: x", ",", "expected `in`, found `,`", "`forall v in"),
    ("exists x in s x", "x", "expected an operator or `:`, found `x`", "`exists v in"),
    ("a iff b iff c", "iff", "`iff` does not chain", "(a iff b) and"),
    ("forall x in s: a iff b iff c", "iff", "`iff` does not chain", "(a iff b) and"),
    ("a < b in c", "in", "`in` does not chain with the test before it", "parentheses"),
    ("a == not b", "not", "this `not` needs parentheses here", "`(not ...)`"),
    ("a > 1 and < 5", "<", "expected a value, found `<`", "repeat the left side"),
    ("a > 1,000", ",", "a comma cannot stand here", "`1_000.5`"),
    ("a >", "", "expected a value, found the end of the text", None),
    ("a >\nrule s: b", ">", "this statement stops short after `>`", "the next `rule`"),
    ("a in 0..\nrule s: b", "..", "this statement stops short after `..`", "`a >= 1`"),
    ("where > 1", "where", "`where` is a reserved word", "backticks"),
    ("f(a b)", "b", "expected an operator, `,` or `)`, found `b`", None),
    ("{a, (b)\nrule s: c", "{", "this `{` is never closed", "add `}`"),
    ("f(a", "(", "this `(` is never closed", "add `)`"),
    ("(a]", "]", "this `]` does not match `(`", "line 1, column 9"),
    ("(a))", ")", "this `)` closes nothing", "remove it"),
    ("a == 'x\nrule s: 'y'", "'x", "this string is never closed", "same line"),
    ('a == "x”', '"x”', "this string is never closed", "curly"),
    ('a == "C:\\"', '"C:\\"', "this string is never closed", "backslash"),
    ("`a > 1", "`a > 1", "this name has no closing backtick", "add one"),
    ("`a\nrule s: `b`", "`a", "this name has no closing backtick", "add one"),
    ('a == "x\\d"', "\\d", "`\\d` is not an escape", "backslash"),
    ('a == "\\ud83d"', "\\ud83d", "`\\ud83d` is only half of a character", "itself"),
    ('a == "\ud83d"', "\ud83d", "this is not valid Unicode", "UTF-8"),
    ("2x > 1", "2x", "`2x` is neither a number nor a name", "backticks"),
    ("t >= 09:00", "09:00", "a time of day cannot be written as `09:00`", "`hour(t) >= 9`"),
    ("t < 17:05", "17:05", "a time of day cannot be written as `17:05`", ">= 17 * 60 + 5`"),
    ("a - b > 30 minutes", "minutes", "a unit cannot follow a number", "`minutes(30)`"),
    ("a - b > 1 hour", "hour", "a unit cannot follow a number", "`hours(1)`"),
    ("a == 007", "007", "a whole number cannot start with 0", '`"007"`'),
    ("a > 2023-02-29", "2023-02-29", "there is no such date as `2023-02-29`", "year-month-day"),
]
BACKTICKS = "a name with spaces or signs in it needs backticks"
IN_A_FILE = [
    ("// Loans", "//", "`//` does not start a comment", "`#`"),
    ("inptu a: int", "inptu", "expected a statement, found `inptu`", "`input`?"),
    ("input a: int Rule r: a", "Rule", "expected a new statement, found `Rule`", "`rule`?"),
    ("a > 1", "a", "expected a statement, found `a`", "`rule`"),
    ("input a int, b int", "int", "expected `:` after `a`", "`input name: type`"),
    ("rule r a > 1", "a", "expected `:` after `r`", "`rule name"),
    ('rule r "m"\n a', "a", 'expected `:` after `"m"`', "`rule name"),
    ('rule "m": a', '"m"', 'expected a name, found `"m"`', "`rule name"),
    ("rule r “m”: a", "“", "`“` is not a straight quote", '`"`'),
    ("let a: 1", ":", "expected `=`, found `:`", "`let name = expression`"),
    ("input Loan Amount ($): int", "Loan Amount ($)", BACKTICKS, "`Loan Amount ($)`"),
    ("rule my-rule: a", "my-rule", BACKTICKS, "`my-rule`"),
    ("input in: int", "in", "`in` is a reserved word", "backticks"),
    ("input a: {true, false}", "true", "`true` is a reserved word", "`bool`"),
    ("input a:\ninput b: int", ":", "this statement stops short after `:`", "the next `input`"),
    ("input a: 5", "5", "expected a type, found `5`", "`bool`"),
    ("input a: set int", "int", "expected `of`, found `int`", "`set of T`"),
    ("input a: list[int]", "[", "expected a new statement, found `[`", "`seq of int`"),
    ("input a: seq[n] of int", "n", "expected a number or `..`, found `n`", "`seq[8] of T`"),
    ("input a: int, b: int", ",", "expected a new statement, found `,`", "another `input`"),
    ("input a: int optional", "optional", "`optional` cannot stand here", "colon"),
    ("input a: set of optional int", "optional", "`optional` cannot stand here", "colon"),
    ("input a: int in 0", "", "expected `..`, found the end of the text", "`0..9`"),
    ("input a: int in 0..n", "n", "expected a number or a new statement, found `n`", "numbers"),
    ("input a: date in 2020-01-01..", "2020-01-01", "a type cannot hold a date", "a rule"),
    ("input a: {B-PER}", "-", "expected `:`, `,` or `}`, found `-`", "quotes"),
    ("input a: {}", "{}", "an enum needs a member", None),
    ("table t {}", "{}", "a table needs a column", None),
    ("table t from t.csv {a: int}", "t", "expected text in quotes, found `t`", '"file.csv"'),
]


@pytest.mark.parametrize("form", ["rule r: a {} b", "rule r: a{}b", "rule r: f(a {} 1)"])
@pytest.mark.parametrize("sign", SIGNS)
def test_signs_of_other_languages(sign, form):
    underlined, message, help = refusal(form.format(sign))
    assert (underlined, message) == (sign, f"`{sign}` is not an operator")
    assert help.startswith("write")
    assert f"`{SIGNS[sign]}`" in help


@pytest.mark.parametrize(
    ("text", "underlined", "message", "advice"),
    [(f"rule r: {text}", *rest) for text, *rest in IN_A_RULE] + IN_A_FILE,
    ids=lambda value: ascii(value)[1:30],
)
def test_common_mistakes(text, underlined, message, advice):
    *cause, help = refusal(text)
    assert cause == [underlined, message]
    assert advice in help if advice else help is None


@pytest.mark.parametrize("lead", ["", "not ", "b and ", "forall x in s: "])
@pytest.mark.parametrize("tail", ["", " else e"])
def test_an_if_within_a_then_branch_needs_parentheses(lead, tail):
    with pytest.raises(
        SyntaxFault, match="`if` inside a `then` branch needs parentheses"
    ) as caught:
        expression(f"if a then {lead}if c then d{tail}")
    assert caught.value.diagnostic.span.start == len(f"if a then {lead}")


@pytest.mark.parametrize("text", ["", "a b", "a rule r: b", "a,"])
def test_an_expression_stands_alone(text):
    with pytest.raises(SyntaxFault, match=r"expected (a value|an operator|the end of the expr)"):
        expression(text)


def test_long_text_is_cut_short_in_a_message():
    _, message, _ = refusal("rule r: a " + "b" * 100_000)
    assert message == f"expected an operator or a new statement, found `{'b' * 39}…`"
