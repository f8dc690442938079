"""A pattern's translations, for Polars and for the solver, match the same texts as RE2.

The texts follow the pattern, each after a zero byte.
"""

import polars as pl
import re2

import reqlang
from reqlang.evaluate.texts import _matches
from reqlang.lowering.regexes import LATIN, regex_of
from reqlang_grammar import compose
from reqlang_solvers import strings

_SEEDS = [
    [r"[A-Z]{3}-\d{2,4}", "ABC-12", "ABC-١٢"],
    [r"(?i)straße|k\S*?", "STRAẞE", "\u212a"],
    [r"(?s).*\pN.*", "a\n½", "a"],
    [r"^(?:a|b+)?(?P<n>[^\s\]x-z])$", "bbc", "a]"],
    [r"[[:alpha:]&&\-]+\b\x41\x{e9}\.", "a&Aé.", "-Aé."],
    [r"\A(?m:a$\n^b)(?i:\P{Lu})\z", "a\nbc"],
    [r"a{,2}\<\Q+\E(|b){0}[]a]", "a{,2}<+]"],
]


def seeds():
    return ["\0".join(seed).encode() for seed in _SEEDS]


def run(data, folder):
    pattern, *texts = map(compose, data.decode(errors="replace").split("\0"))
    reqlang.loads(f'input t: text  rule r: matches(t, "{_escaped(pattern)}")')
    texts += ["", "\n", *pattern[:20], *(text[1:] for text in texts), *map(str.upper, texts)]
    texts = list(map(compose, texts))
    expected = _matched(pattern, texts)
    if (column := _matches(pl.Series(texts), pattern)) is not None:
        assert column.to_list() == expected
    if (lowered := regex_of(pattern)) is not None:
        regex, exact = lowered
        covered = [text for text in texts if exact or all(ord(c) < LATIN for c in text)]
        assert _matched(_spelt(regex), covered) == _matched(pattern, covered)


def _escaped(pattern):
    return pattern.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _matched(pattern, texts):
    options = re2.Options()
    options.max_mem = 2**28
    compiled = re2.compile(pattern, options)
    return [compiled.fullmatch(text) is not None for text in texts]


def _spelt(regex):
    """The solver's expression in RE2's syntax, with no flag, anchor or named class."""
    if isinstance(regex, strings.Characters):
        ranges = "".join(rf"\x{{{low:x}}}-\x{{{high:x}}}" for low, high in regex.ranges)
        return f"[{ranges}]" if ranges else r"[^\x00-\x{10ffff}]"
    if isinstance(regex, strings.StringLiteral):
        return re2.escape(regex.text)
    whole = ("|" if regex.function == "re.union" else "").join(map(_spelt, regex.operands))
    if isinstance(regex, strings.Repeat):
        return f"(?:{whole}){{{regex.least},{regex.most or ''}}}"
    return f"(?:{whole})"
