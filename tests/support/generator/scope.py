"""What an expression may name, and the random choice among the forms that it may take."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

from tests.support.generator import samples
from tests.support.generator.kinds import BOOL, DATE, INT, REAL, TEXT, Kind, exact, fits
from tests.support.generator.terms import ATOM, Term, bracket, literal, spell, strict, variable

CONSTANTS = {
    BOOL: [False, True],
    INT: [*samples.SMALL, *samples.SMALL, 2**53 + 1, 2**63, 10**30],
    REAL: [*samples.TENTHS, 0, 1, 2, 0.01, 1e-9, 0.1 + 0.2],
    TEXT: samples.TEXTS,
    DATE: samples.DATES,
}


@dataclass(frozen=True)
class Form:
    """One way to write an expression. `build(scope, kind)` gives None where it cannot be used."""

    build: Callable
    weight: float
    tags: tuple[str, ...]  # The kinds that it gives, and "test" if it serves at the last level.


def form(forms, weight, *tags):
    def register(build):
        forms.append(Form(build, weight, tags))
        return build

    return register


@dataclass(frozen=True)
class Let:
    name: str
    parameters: tuple[tuple[str, Kind, bool], ...]  # Name, kind, and whether it takes a word.
    body: Term


@dataclass(frozen=True)
class Scope:
    rng: random.Random
    forms: list[Form]
    names: tuple[Term, ...]
    favourites: tuple[Term, ...]  # Outputs and bound variables, which are chosen more often.
    domains: tuple[tuple[str, Kind], ...]  # Tables and enum types, with the kind of their items.
    examples: tuple[dict, ...]  # Values for all names, to tell a dull expression from a live one.
    lets: tuple[Let, ...] = ()
    words: tuple[Term, ...] = ()  # Variables that stand for a word that has yet to meet its enum.
    depth: float = 3
    loops: int = 0

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, options):
        options = list(options)
        return self.rng.choice(options) if options else None

    def leaves(self):
        """Every name, and every column of a name that is a row."""
        for name in self.names + self.favourites * 4:
            yield name
            if name.kind.tag == "row":
                yield from (column_of(name, column) for column in name.kind.table.columns)

    def leaf(self, accepts):
        return self.pick(leaf for leaf in self.leaves() if accepts(leaf.kind))

    def some(self, accepts):
        """An expression of any kind in scope that passes a test."""
        leaf = self.leaf(accepts)
        return leaf and (leaf if self.chance(0.7) else self.make(leaf.kind))

    def constant(self, kind, *, quoted=False):
        given = self.pick(kind.members or CONSTANTS[kind])
        value = given if isinstance(given, str) else exact(kind, given)
        return literal(self.rng, kind, value, quoted=quoted)

    def make(self, kind):
        """An expression of a kind. None only for an enum or a collection that nothing has."""
        kind = plain(kind)
        tag = "test" if kind is BOOL and self.depth <= 0 else kind.tag
        forms = [form for form in self.forms if tag in form.tags]
        floor, share = (-1, 0.9) if kind is BOOL else (0, 0.65)
        compound = self.depth > floor and self.chance(share)
        for _ in range(6 * compound):
            (chosen,) = self.rng.choices(forms, [form.weight for form in forms])
            if term := chosen.build(replace(self, depth=self.depth - 1), kind):
                return bracket(term) if self.chance(0.04) else term
        leaf = self.leaf(lambda other: fits(other, kind))
        if kind in CONSTANTS and (leaf is None or self.chance(0.04 if kind is BOOL else 0.2)):
            return self.constant(kind)
        return leaf

    def condition(self):
        """A condition that is true for some examples and not for others, if one turns up."""
        for _ in range(3):
            term = replace(self, depth=max(self.depth, 0)).make(BOOL)
            if len({term(example) is True for example in self.examples}) == 2:
                break
        return term

    def counterpart(self, term, kind):
        """An expression to set against another: often a member, or a value that it really takes."""
        kind = plain(kind)
        if kind.labelled and self.chance(0.65):
            word = self.pick(word for word in self.words if word.kind is kind)
            return word or self.constant(kind)
        if kind in (INT, REAL, TEXT, DATE) and self.chance(0.45):
            value = term(self.pick(self.examples))
            if value is not None and _writable(kind, value):
                return literal(self.rng, kind, value)
        return self.make(kind) or term

    def bind(self, name, kind, choices, *, word=False):
        """The scope under a new variable. `choices(example)` lists values that it takes there."""
        examples = tuple(
            {**example, name: self.pick(choices(example))} for example in self.examples
        )
        term = variable(name, kind)
        if word:
            return replace(self, examples=examples, words=(*self.words, term))
        return replace(self, examples=examples, favourites=(*self.favourites, term))


def plain(kind):
    """A number type without its range."""
    return {"int": INT, "real": REAL}.get(kind.tag, kind)


def _writable(kind, value):
    if kind is TEXT:
        return True
    return 366_000 < value < 3_600_000 if kind is DATE else len(str(Fraction(value))) < 80


def column_of(row, column):
    rows = row.kind.table.rows
    meaning = strict(lambda key: rows[key][column.name], row)
    return Term(f"{row.at(ATOM)}.{spell(column.name)}", column.kind, meaning)
