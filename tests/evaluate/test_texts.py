"""Long columns of text stay in Polars, and get the answers of RE2 and of plain Python."""

import operator
import pickle
import random
import unicodedata

import polars as pl
import pytest
import re2

import reqlang
from reqlang.data.cells import Strings
from reqlang.data.columns import SeriesStrings
from reqlang.data.convert import read_all
from reqlang.evaluate.patterns import translate
from reqlang.evaluate.texts import FORMS
from reqlang.language import text
from reqlang.language.types import TEXT
from tests.support.generator import patterns
from tests.support.generator.files import seeds
from tests.support.tally import compared

LATIN = [chr(code) for code in range(0x180)]
ODD = [*"ßİıﬁ٣ΣσǅΐŉɤꟋ;; aAeE\x1c\x85\xa0\u2028\u200b\u0301\u0307\u0345\u093f\u212a😀\0"]
ROWS = 4200


def nfc(string):
    return unicodedata.normalize("NFC", string)


def disagreements(pattern, texts):
    """`None` if Polars is not asked."""
    found = FORMS[text.MATCHES](pl.Series(texts), pattern)
    if found is None:
        return None
    compiled = re2.compile(pattern)
    return [t for t, hit in zip(texts, found, strict=True) if hit != bool(compiled.fullmatch(t))]


@pytest.mark.parametrize("seed", seeds(4))
def test_polars_matches_what_re2_does(seed):
    rng = random.Random(seed)
    texts, asked = patterns.texts(rng, 90), 0
    for pattern in (patterns.pattern(rng) for _ in range(200)):
        try:
            text.compile_pattern(pattern)
        except text.BadPattern:
            continue
        wrong = disagreements(pattern, texts)
        assert not wrong, pattern
        asked += wrong is not None
        if wrong is not None:
            compared("patterns", pattern)
    assert asked > 60


@pytest.mark.parametrize("flags", ["", "(?i)"])
def test_every_class_has_the_same_latin_members(flags):
    categories = {unicodedata.category(chr(code)) for code in range(0x3000)}
    names = {name[:size] for name in categories for size in (1, 2) if name[0] != "C"}
    posix = ["alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print"]
    posix += ["punct", "space", "upper", "word", "xdigit"]
    classes = [rf"\{p}{{{name}}}" for name in sorted(names) for p in "pP"]
    classes += [f"[[:{sign}{name}:]]" for name in posix for sign in ("", "^")]
    classes += [rf"\{letter}" for letter in "dDsSwW"]
    for each in classes:
        assert disagreements(flags + each, LATIN + ODD) == [], each


@pytest.mark.parametrize(
    "pattern", [r"[A-Z]{3}-\d+", r"[\w.+-]+@[\w-]+\.\pL{2,}", r"(?i)^(a|b)?\s*$"]
)
def test_usual_patterns_go_to_polars(pattern):
    assert translate(pattern) is not None


@pytest.mark.parametrize("function", [text.LOWER, text.UPPER, text.TRIM])
def test_each_character_changes_as_in_python(function):
    texts = [nfc(f"{chr(code)}a{chr(code)}") for code in range(0x3100)]
    assert FORMS[function](pl.Series(texts)).to_list() == list(map(function.apply, texts))


def test_latin_text_is_always_composed():
    assert all(unicodedata.is_normalized("NFC", a + a.join(LATIN)) for a in LATIN)


def test_each_character_ends_a_word_as_in_python():
    texts = [f"ab{character}" for character in LATIN + ODD]
    expected = [unicodedata.category(t[-1])[0] not in "LNM" for t in texts]
    assert FORMS[text.CONTAINS_WORD](pl.Series(texts), "ab").to_list() == expected


def parts(string):
    return string.split(";") if string else []


CONDITIONS = {
    "lower(t) == t": lambda t, u: nfc(t.lower()) == t,
    "len(upper(t)) > len(t)": lambda t, u: len(nfc(t.upper())) > len(t),
    "trim(t) == t": lambda t, u: t.strip() == t,
    "substring(t, 1, 2) < u": lambda t, u: t[1:3] < u,
    "substring(t, 2, 10 ** 20) == ''": lambda t, u: not t[2:],
    "substring(t, len(u), 1) == ''": lambda t, u: len(t) <= len(u),
    "len(split(t, ';')) % 2 == 0": lambda t, u: len(parts(t)) % 2 == 0,
    "'' in split(t, ';')": lambda t, u: "" in parts(t),
    "all_different(split(t, ';'))": lambda t, u: len(set(parts(t))) == len(parts(t)),
    "exists p in split(t, ';'): len(p) == 1": lambda t, u: 1 in map(len, parts(t)),
    r"matches(t, r'\pL*')": lambda t, u: re2.fullmatch(r"\pL*", t) is not None,
    r"matches(t, r'\C{3}')": lambda t, u: len(t.encode()) == 3,
    "contains(t, 'é') or starts_with(t, 'ß')": lambda t, u: "é" in t or t[:1] == "ß",
    "ends_with(t, ';') and contains(t, '')": lambda t, u: t[-1:] == ";",
    "contains(t, u)": operator.contains,
    "t in {'a', 'é', ''}": lambda t, u: t in {"a", "é", ""},
    "(if len(t) > 2 then t else 'a') >= u": lambda t, u: (t if len(t) > 2 else "a") >= u,
}


@pytest.fixture(scope="module")
def frame():
    rng = random.Random(0)

    def cell():
        return None if rng.random() < 0.03 else "".join(rng.choices(ODD, k=rng.randint(0, 5)))

    return pl.DataFrame({name: [cell() for _ in range(ROWS)] for name in "tu"})


@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_arrow])
def test_varied_text_is_read_in_place_and_composed(frame, convert):
    (read,) = read_all([(Strings(convert(frame)["t"]), TEXT)])
    expected = [cell and nfc(cell) for cell in frame["t"]]
    assert isinstance(read.column.values.strings, SeriesStrings)
    assert list(read.column) == list(pickle.loads(pickle.dumps(read.column))) == expected


@pytest.mark.parametrize(("condition", "meaning"), CONDITIONS.items(), ids=list(CONDITIONS))
def test_long_columns_agree_with_python(frame, condition, meaning):
    known = "t is not missing and u is not missing"
    rules = reqlang.loads(f"input t, u: optional text\nrule a: {known} and ({condition})")
    expected = [None not in row and meaning(*map(nfc, row)) for row in frame.rows()]
    assert 0 < sum(expected) < ROWS
    assert rules.validate(frame).passed.tolist() == expected


@pytest.mark.parametrize(
    ("condition", "passes"),
    [("t != u", True), ("contains(t, u)", False), ("matches(u, '.')", True)],
)
def test_half_a_character_meets_a_long_column(condition, passes):
    rules = reqlang.loads(f"input t, u: text\nrule a: {condition}")
    data = {"t": pl.Series(map(str, range(ROWS))), "u": ["\ud800"] * ROWS}
    assert rules.validate(data).passed.tolist() == [passes] * ROWS


def test_long_columns_meet_sets_and_tables():
    keys = [f"é{number}" for number in range(ROWS)]
    rules = reqlang.loads(
        """input t: text  input tags: set of text  table known {key: text, name: text}
        rule a: t in tags or (exists k in known: k.name == upper(t))""",
        tables={"known": pl.DataFrame({"key": keys, "name": [key.upper() for key in keys]})},
    )
    asked = [f"é{3 * number}" for number in range(ROWS)]
    tags = [[f"x{row}", asked[row - row % 2]] for row in range(ROWS)]
    passed = rules.validate(pl.DataFrame({"t": asked, "tags": tags})).passed
    assert passed.tolist() == [row % 2 == 0 or 3 * row < ROWS for row in range(ROWS)]
