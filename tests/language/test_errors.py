import pickle

import pytest

import reqlang

DECLARATIONS = """
input n: int  input r: real  input t: text  input d: date  input b: bool
input grade: {low, high}  input words: seq of text  input tags: set of {red, green}
output decision: {deny, review, approve}
"""


def error(text, **options):
    with pytest.raises(reqlang.RuleError) as caught:
        reqlang.loads(text, **options)
    return caught.value


def underlined(message):
    line, carets = message.splitlines()[1:3]
    return "".join(c for c, caret in zip(line, carets, strict=False) if caret == "^")


@pytest.mark.parametrize(
    ("condition", "place", "cause", "hint"),
    [
        ("decision != aprove", "aprove", "not a member of `decision`", "`approve`"),
        ('decision in {deny, "reveiw"}', '"reveiw"', "not a member", "`review`"),
        ("decison == deny", "decison", "is not declared", "`decision`"),
        ("b == True", "True", "is not declared", "`true`"),
        ("n == None", "None", "is not declared", "`is missing`"),
        ("t == hello", "hello", "is not declared", '"hello"'),
        ("n", "n", "an int, where a condition", "!= 0"),
        ("t == 3", "3", "is an int, but `t` is text", ""),
        ('d < "2024-01-01"', '"2024-01-01"', "is text, but `d` is a date", "without quotes"),
        ("b == 1", "1", "but `b` is a bool", "`true`"),
        ("b + 1 > 0", "b", "where a number", "count("),
        ("grade == decision", "decision", "but `grade` is", "one `type`"),
        ("d + d > d", "d", "where a number", "minus a date"),
        ("d + r > d", "r", "where an int", "floor"),
        ("n ** n > 0", "n", "fixed whole number", "divide"),
        ("n ** -1 > 0", "-1", "fixed whole number", "divide"),
        ('words[r] == "a"', "r", "where an int", "//"),
        ('"a" in t', "t", "where a set", "contains("),
        ("count(tags) > 1", "tags", "where a condition", "len("),
        ("count(rows) > 1", "rows", "a table, where a condition", "`len(rows)`"),
        ("count(v for v in rows) > 1", "v", "a row of the data set, where", "`len(rows)`"),
        ("count(w for w in words) > 1", "w", "text, where a condition", "`len(words)`"),
        ("count({1, 2}) > 1", "{1, 2}", "a list, where a condition", "`len({1, 2})`"),
        ("count(*) > 1", "*", "does not stand for", "`len(rows)`"),
        ("abs(n, n) > 1", "abs(n, n)", "2 arguments", "abs(a)"),
        ("lenn(t) > 1", "lenn", "no function", "`len`"),
        ("any(w == t for w in words)", "any", "no function", "exists"),
        ("abs(1 for w in words) > 0", "abs", "takes no `for`", "`sum`"),
        ("b < b", "b", "an order", "=="),
        ("n == 1..5", "1..5", "a range", "after `in`"),
        ("decision == {deny, review}", "{deny, review}", "only a set", "in {a, b}"),
        ("forall v in n: true", "n", "where a set", ""),
        ("n.size > 1", "n", "a row of a table", ""),
        ("deny", "deny", "a member of `decision`", "compare"),
    ],
)
def test_a_mistake_is_placed_and_explained(condition, place, cause, hint):
    message = str(error(f"{DECLARATIONS}rule x: {condition}"))
    assert message.count("error:") == 1
    assert underlined(message) == place
    assert cause in message.splitlines()[0]
    assert hint in message.splitlines()[-1]


@pytest.mark.parametrize(
    ("text", "place", "cause"),
    [
        ("input a: int  output a: bool", "a", "declared twice"),
        ("rule a: true  assume a: true", "a", "declared twice"),
        ("let f(p, p) = p", "p", "declared twice"),
        ("input a: float", "float", "`real`"),
        ("input a: int in 5..1", "int in 5..1", "empty"),
        ("input a: int in 0.5..", "0.5", "whole number"),
        ("input a: text in 0..1", "text in 0..1", "only int and real"),
        ("input a: {x, 1}", "1", "all words or all integers"),
        ('input a: {x, "x"}', '"x"', "twice"),
        ("input a: set of real", "set of real", "no set of real"),
        ("table t {a: seq of seq of int}", "seq of seq of int", "only an input"),
        ("output a: set of text", "set of text", "only an input"),
        ("output a: table {b: int}", "table {b: int}", "only a required input"),
        ("output a: row of flims  table films {id: int}", "flims", "`films`"),
        ("output a: row of t  table t {id: real}", "id: real", "cannot be the key"),
        ("type A = B  type B = A  input a: A", "A", "defined by itself"),
        ("let a = b  let b = a", "a", "recursive"),
        ("let unused = typo", "typo", "not declared"),
        ("let unused(p) = p > typo", "typo", "not declared"),
        ("let f(p) = p  rule a: f", "f", "f(p)"),
        ("output y: bool  assume a: y", "y", "inputs alone"),
        ("input a: {a1, b}  input b: int  rule r: a == b", "b", "both a declared name"),
    ],
)
def test_a_bad_declaration_is_placed_and_explained(text, place, cause):
    message = str(error(text))
    assert underlined(message) == place
    assert cause in message


def test_all_errors_come_together_in_file_order():
    found = error(
        "input a: flaot\ninput n: int\nrule x: a > 1 and n == typo\nrule y: n and len(n) > 0"
    )
    places = [line.split(": error")[0] for line in str(found).splitlines() if ": error" in line]
    assert places == ["<rules>:1:10", "<rules>:3:24", "<rules>:4:9", "<rules>:4:19"]
    assert (found.line, found.column) == (1, 10)


def test_an_error_in_a_let_is_reported_once():
    text = 'input n: int  let bad = n + "a"  rule x: bad > 1  rule y: bad < 5'
    assert str(error(text)).count("error:") == 1


def test_a_tables_keys_are_checked_as_members():
    text = 'table t {name: text}  output y: row of t  rule r: y != "Alein"'
    assert "did you mean `Alien`?" in str(error(text, tables={"t": {"name": ["Alien", "Up"]}}))


def test_an_error_pickles_with_its_place():
    copy = pickle.loads(pickle.dumps(error("\n  rule r: typo")))
    assert (copy.line, copy.column) == (2, 11)
    assert "typo" in str(copy)


def test_a_column_of_a_whole_table_is_told_how_to_look_a_value_up():
    with pytest.raises(reqlang.RuleError, match=r"exists r in t: r\.a == value"):
        reqlang.loads("table t {a: int}  input a: int  rule r: a in t.a", tables={"t": {"a": [1]}})
