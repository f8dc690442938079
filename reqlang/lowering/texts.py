"""The functions of text, on text that a solver chooses.

Each formula is exact. What the theory of strings cannot say is left to the evaluator's own
function, of which the solver knows only the values that it has tried.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from reqlang.language import functions, text
from reqlang.language.functions import Function
from reqlang.language.program import Relation
from reqlang.lowering.regexes import LATIN, regex_of
from reqlang.lowering.symbolic import (
    CannotLower,
    Collection,
    Condition,
    Numeric,
    Symbolic,
    Text,
    as_cases,
    as_numeric,
    known,
)
from reqlang_solvers import strings, terms
from reqlang_solvers.formula import (
    Formula,
    Node,
    both,
    bottom_up,
    branch,
    conjoin,
    disjoin,
    either,
    negate,
    shared,
)
from reqlang_solvers.strings import ANYTHING, Applied, StringLiteral, concatenation, exactly, repeat

MAX_PARTS = 4  # Of a text that is split. The last holds all the rest.
_MAX_CASES = 5_000
_MAX_CASED = 200  # Characters of a constant whose spellings in either case are written out.
_CASES = (text.LOWER.apply, text.UPPER.apply)
_LATIN_TEXT = repeat(strings.characters([(0, LATIN - 1)]))


def _options(value: Symbolic) -> list[tuple[Formula, Node]]:
    """The strings that a known value may be, each with its condition."""
    if isinstance(value, Text):
        return [(value.known, value.string)]
    cases = as_cases(value, _MAX_CASES).items()
    return [(guard, constant(case)) for case, guard in cases if case is not None]


def constant(value: str) -> Node:
    if value and ord(last := max(value)) >= strings.STAND_INS:
        raise CannotLower(f"the character U+{ord(last):X} is beyond Z3's alphabet")
    return strings.literal(value)


def string_of(value: Symbolic) -> Node:
    *others, (_, string) = _options(value) or [(known(value), strings.literal(""))]
    for guard, other in others:
        string = strings.pick(guard, other, string)
    return string


def _test(test: Callable[[Node, Node], Formula], left: Symbolic, right: Symbolic) -> Condition:
    holds = disjoin(both(p, q, test(a, b)) for p, a in _options(left) for q, b in _options(right))
    return Condition.of(holds, both(known(left), known(right)))


def compare(relation: Relation, left: Symbolic, right: Symbolic) -> Condition:
    if relation in (Relation.GE, Relation.LT):
        left, right = right, left
    found = _test(_equal if relation in (Relation.EQ, Relation.NE) else _at_most, left, right)
    return found.negated if relation in (Relation.NE, Relation.GT, Relation.LT) else found


def call(function: Function, arguments: Sequence[Symbolic]) -> Symbolic:
    if function in _TESTS:
        return _test(_TESTS[function], *arguments)
    string, is_known = string_of(arguments[0]), conjoin(map(known, arguments))
    if function is functions.LENGTH:
        return Numeric(_length(string), is_known)
    if function is text.SUBSTRING:
        numbers = [as_numeric(number).term for number in arguments[1:]]
        signs = (terms.at_most(terms.linear(0), number) for number in numbers)
        return Text(_substring(string, *numbers), both(is_known, *signs))
    if function is text.SPLIT:
        return _split(string, string_of(arguments[1]), is_known)
    again = isinstance(string, Applied) and string.function is function.apply is text.TRIM.apply
    return Text(string if again else strings.applied(function.apply, string), is_known)


def _substring(string: Node, start: terms.Term, size: terms.Term) -> Node:
    return strings.applied("str.substr", string, start, size)


def _split(rest: Node, separator: Node, is_known: Formula) -> Collection:
    empty, zero = strings.literal(""), terms.linear(0)
    there = negate(strings.equal(rest, empty))
    entries: list[tuple[Formula, Symbolic]] = []
    for _ in range(MAX_PARTS - 1):
        end = strings.position(rest, separator)
        more = terms.at_most(zero, end)
        entries.append((there, Text(strings.pick(more, _substring(rest, zero, end), rest))))
        start = terms.add([end, strings.length(separator)])
        there, rest = both(there, more), _substring(rest, start, strings.length(rest))
    entries.append((there, Text(rest)))
    return Collection(entries, both(is_known, negate(strings.equal(separator, empty))))


def _length(string: Node) -> terms.Term:
    if isinstance(string, Applied) and string.function in _CASES:
        inner = string.operands[0]
        simple = _matches(inner, _one_to_one(string.function)[0])
        return terms.pick(simple, _length(inner), strings.length(string))
    return strings.length(string)


def _at_most(a: Node, b: Node) -> Formula:
    return strings.holds("str.<=", a, b)


def _equal(a: Node, b: Node) -> Formula:
    if isinstance(a, StringLiteral):
        a, b = b, a
    if isinstance(a, Applied) and callable(a.function):
        if not isinstance(b, StringLiteral):
            return _equal_to_own_image(a, b)
        if a.function in _CASES and b.text.isascii() and len(b.text) <= _MAX_CASED:
            return _matches(a.operands[0], _spellings(a.function, b.text))
        return _matches(a, exactly(b.text))
    if isinstance(b, Applied) and callable(b.function):
        return _equal_to_own_image(b, a)
    return strings.equal(a, b)


def _equal_to_own_image(image: Applied, other: Node) -> Formula:
    """As in `t == lower(t)`, which says only what characters `t` has."""
    same = strings.equal(image, other)
    if image.operands[0] is not other:
        return same
    if image.function not in _CASES:
        return _matches(other, _spaces()[1])
    simple, moved = _one_to_one(image.function)
    return branch(_matches(other, simple), _matches(other, repeat(strings.any_but(moved))), same)


def _matches(string: Node, regex: Node) -> Formula:
    """A test of `lower(t)`, `upper(t)` or `trim(t)` becomes one of `t`."""
    direct = strings.matches(string, regex)
    if not isinstance(string, Applied) or isinstance(string.function, str):
        return direct
    inner = string.operands[0]
    if string.function not in _CASES:
        spaces, trimmed = _spaces()
        return _matches(inner, concatenation(spaces, strings.intersection(regex, trimmed), spaces))
    simple, moved = _one_to_one(string.function)
    return branch(_matches(inner, simple), _matches(inner, _before(regex, moved)), direct)


@cache
def _spaces() -> tuple[Node, Node]:
    """White space, and text that has none at its ends."""
    codes = [code for code in range(0x10000) if chr(code).isspace()]
    other = strings.any_but(codes)
    inside = concatenation(other, repeat(concatenation(ANYTHING, other), 0, 1))
    return repeat(strings.any_in(codes)), repeat(inside, 0, 1)


@cache
def _one_to_one(change: Callable[[str], str]) -> tuple[Node, dict[int, int]]:
    """Text whose case changes character by character, and those characters that change."""
    images = {code: change(chr(code)) for code in range(0x100)}
    single = {code: ord(image) for code, image in images.items() if len(image) == 1}
    return repeat(strings.any_in(single)), {a: b for a, b in single.items() if a != b}


def _before(regex: Node, moved: dict[int, int]) -> Node:
    """The texts that match once these characters are replaced."""

    def sources(ranges: strings.Ranges) -> Node:
        codes = (c for c in range(0x100) if any(a <= moved.get(c, c) <= b for a, b in ranges))
        later = [(max(low, 0x100), high) for low, high in ranges if high >= 0x100]
        return strings.characters([*((code, code) for code in codes), *later])

    made: dict[Node, Node] = {}
    for node in bottom_up(regex):
        match node:
            case StringLiteral(letters):
                made[node] = concatenation(*(sources(((ord(c), ord(c)),)) for c in letters))
            case strings.Characters(ranges):
                made[node] = sources(ranges)
            case strings.Repeat(_, (part,), least, most):
                made[node] = repeat(made[part], least, most)
            case Applied("str.to_re", (part,)):
                made[node] = made[part]
            case Applied(function, parts):
                made[node] = shared(strings.Regex, function, tuple([made[p] for p in parts]))
    return made[regex]


@cache
def _into_ascii(change: Callable[..., object]) -> dict[str, list[int]]:
    """The characters that become each ASCII text, such as `ß` for `SS`. None is past U+FFFF."""
    found: dict[str, list[int]] = {}
    for code in range(0x10000):
        if (image := str(change(chr(code)))).isascii():
            found.setdefault(image, []).append(code)
    return found


def _spellings(change: Callable[..., object], word: str) -> Node:
    """All the texts that become this ASCII word."""
    rests = {len(word): exactly("")}
    for at in reversed(range(len(word))):
        rests[at] = strings.union(
            *(
                concatenation(strings.any_in(codes), rests[at + len(image)])
                for image, codes in _into_ascii(change).items()
                if word.startswith(image, at)
            )
        )
    return rests[0]


def _search(name: str, before: bool, after: bool) -> Callable[[Node, Node], Formula]:
    """A test for a part, before and after which there may be more."""

    def test(whole: Node, part: Node) -> Formula:
        if isinstance(part, StringLiteral):
            parts = [*[ANYTHING] * before, exactly(part.text), *[ANYTHING] * after]
            return _matches(whole, concatenation(*parts))
        return strings.holds(name, *((whole, part) if before and after else (part, whole)))

    return test


def _contains_word(whole: Node, word: Node) -> Formula:
    evaluated = strings.holds(text.CONTAINS_WORD.apply, whole, word)
    if not isinstance(word, StringLiteral):
        return evaluated  # Adding that it implies `contains` makes Z3 far slower on a few words.

    def between(edge: Node) -> Formula:
        before, after = concatenation(ANYTHING, edge), concatenation(edge, ANYTHING)
        parts = repeat(before, 0, 1), exactly(word.text), repeat(after, 0, 1)
        return _matches(whole, concatenation(*parts))

    joining = {code for code in range(0x80) if text.joins_word(chr(code))}
    surely = between(strings.any_in(set(range(0x80)) - joining))
    return either(surely, both(between(strings.any_but(joining)), evaluated))


def _matches_pattern(whole: Node, pattern: Node) -> Formula:
    assert isinstance(pattern, StringLiteral)
    evaluated = strings.holds(text.MATCHES.apply, whole, pattern)
    if (found := regex_of(pattern.text)) is None:
        return evaluated
    holds = _matches(whole, found[0])
    return holds if found[1] else branch(_matches(whole, _LATIN_TEXT), holds, evaluated)


_TESTS = {
    text.CONTAINS: _search("str.contains", True, True),
    text.STARTS_WITH: _search("str.prefixof", False, True),
    text.ENDS_WITH: _search("str.suffixof", True, False),
    text.CONTAINS_WORD: _contains_word,
    text.MATCHES: _matches_pattern,
}
