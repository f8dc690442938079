"""Text in the theory of strings, against the evaluator on every short string."""

import itertools
import random
import sys
import unicodedata

import pytest
import z3

import reqlang
from reqlang.analysis.formats.exporting import export_rules
from reqlang.language.text import MATCHES, BadPattern, compile_pattern
from reqlang.lowering.regexes import LATIN, regex_of
from reqlang_solvers import strings
from reqlang_solvers.smt.translate import Translator
from tests.support.generator import patterns
from tests.support.generator.files import seeds

SHORT = [
    "".join(t) for n in range(4) for t in itertools.product("aAé ßJ\u030c\U00030000", repeat=n)
]
WORDS = ["a", "A", "é", "ß", "SS", " ", "aé", "a a", "j", ""]
PATTERNS = ["a*", "[^a]+", "(?i)a.?", r"\\w{2}", r"\\pL+", "^(é|a)+$", r"a\\b.*"]


def prove(text, claim):
    return reqlang.loads(text).prove(claim, timeout=30)


@pytest.mark.parametrize(
    ("rule", "claim"),
    [
        ('contains(t, "@")', "len(t) > 0"),
        ('starts_with(t, "ab") and ends_with(t, "cd")', "len(t) >= 4"),
        (r'matches(t, "[A-Z]{2}-\\d+")', 'substring(t, 2, 1) == "-"'),
        ('t < "b" and t >= "a"', 'starts_with(t, "a")'),
        ('contains_word(lower(t), "no")', 'contains(lower(t), "o")'),
        ('lower(t) == "no"', "len(t) == 2"),
        ('upper(trim(t)) == "OK"', 'not contains(t, "x")'),
        ("starts_with(t, u)", "len(u) <= len(t)"),
        ('t in s and contains(t, "a") and len(t) == 1', '"a" in s'),
        ('contains(r.name, "@") and q[1] == r.name', "len(q[1]) > 0"),
        ('starts_with(t, "e")', 'substring(t, 1, 1) != "\u0301"'),
        (r't == "\\u0041"', "len(t) == 6"),
    ],
)
def test_claims_are_proved(rule, claim):
    start = "input t, u: text  input s: set of text  input q: seq[2] of text  input r: {name: text}"
    proof = prove(f"{start}  rule a: {rule}", claim)
    assert proof.holds, proof


@pytest.mark.parametrize(
    ("rule", "claim", "size"),
    [
        ('contains(t, "@")', "len(t) < 3", 3),
        ('t != ""', "len(t) <= 280", 281),
        ('upper(t) == "SS"', "len(t) == 2", 1),
        ('contains(lower(t), "no")', 'contains(t, "no")', 2),
        ('len(split(t, ",")) == 3', "len(t) > 2", 2),
    ],
)
def test_witnesses_are_short_and_printable(rule, claim, size):
    found = prove(f"input t: text  rule a: {rule}", claim).counterexample["t"]
    assert (len(found), found.isprintable()) == (size, True)


@pytest.mark.parametrize(
    ("rule", "claim"),
    [
        ('contains(t, "J")', 'contains(lower(t), "j")'),  # `J` and a caron become one letter.
        ("len(t) == 1", r'matches(t, "[\\x00-\\x{2ffff}]")'),
        ("len(t) == 1", 't <= "\U0002ffff"'),
    ],
)
def test_what_only_rare_characters_refute_is_not_proved(rule, claim):
    assert not reqlang.loads(f"input t: text  rule a: {rule}").prove(claim, timeout=0.3).holds


def test_no_character_past_the_first_plane_is_a_space_or_changes_to_ascii():
    later = "".join(map(chr, range(0x10000, sys.maxunicode + 1)))
    assert len(later.split()) == 1
    assert min(later.lower() + later.upper()) > "\x7f"


def condition(rng):
    text = rng.choice(["t", "t", "t", "lower(t)", "upper(t)", "trim(t)", "substring(t, 1, 2)"])
    word = f'"{rng.choice(WORDS)}"'
    test = rng.choice(["contains", "starts_with", "ends_with", "contains_word"])
    return rng.choice(["", "not "]) + rng.choice(
        [
            f"{test}({text}, {word})",
            f"{test}({text}, {word})",
            f"({text} {rng.choice(['==', '==', '<', '>='])} {rng.choice([word, word, 't'])})",
            f"(len({text}) {rng.choice(['==', '<', '>'])} {rng.randrange(3)})",
            f'matches({text}, "{rng.choice(PATTERNS)}")',
        ]
    )


@pytest.mark.parametrize("seed", seeds(2))
def test_random_claims_agree_with_brute_force(seed):
    rng, rows, decided = random.Random(seed), [{"t": text} for text in SHORT], 0
    for _ in range(5):
        rule, claim = f"{condition(rng)} and {condition(rng)}", condition(rng)
        refutes = reqlang.loads(f"input t: text  rule r: {rule} and not ({claim})")
        proof = reqlang.loads(f"input t: text  rule r: {rule}").prove(claim, timeout=0.5)
        if proof.holds:
            assert not any(refutes.check_batch(rows)), (rule, claim)
        elif proof.holds is False:
            assert refutes.check(proof.counterexample), (rule, claim)
            assert unicodedata.is_normalized("NFC", proof.counterexample["t"])
        decided += proof.holds is not None
    assert decided


@pytest.mark.parametrize("seed", seeds(1))
def test_random_patterns_mean_what_they_do_to_re2(seed):
    rng, translator, compared = random.Random(seed), Translator([], z3.Context()), 0
    while compared < 200:
        pattern = patterns.pattern(rng, 1)
        try:
            compile_pattern(pattern)
        except BadPattern:
            continue
        regex, exact = regex_of(pattern) or (None, False)
        for text in rng.sample(patterns.texts(rng, 60), 10) if regex else ():
            if exact or all(ord(letter) < LATIN for letter in text):
                test = translator.translate(strings.matches(strings.literal(text), regex), int)
                expected = MATCHES.apply(text, pattern)
                assert z3.is_true(z3.simplify(test)) == expected, (pattern, text)
                compared += 1


def test_lint_and_diff_decide():
    start = 'input e: text  rule at: contains(e, "@")'
    found = reqlang.loads(f"{start}  rule some: len(e) > 0").lint()
    assert [(f.kind, *f.rules) for f in found] == [("redundant", "some", "at")]
    same = reqlang.loads('input e: text  rule at: matches(e, "(?s).*@.*")')
    assert reqlang.loads(start).diff(same).equivalent


def test_smtlib_has_the_rules_in_the_theory_of_strings():
    rules = reqlang.loads(
        r"""input t: text  rule a: matches(trim(t), "[aé\"]{2,}|A") or lower(t) == "j"
        rule b: len(t) < 3 or substring(t, 1, 1) > "b" """
    )
    solver = z3.SimpleSolver(ctx=z3.Context())
    solver.from_string(export_rules(rules.program, "smtlib"))
    for text in ("", "A", "J", " A", " A ", "aé", "aéa", "aaa", 'a"', "b"):
        same = z3.String("v0", solver.ctx) == z3.StringVal(text, solver.ctx)
        assert (solver.check(same) == z3.sat) == bool(rules.check({"t": text})), text
