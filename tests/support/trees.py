"""Random syntax trees, with no regard to types."""

import datetime
import random
from fractions import Fraction

from reqlang_grammar import tree

WORDS = [
    "a",
    "é",
    "rule",
    "warn",
    "dataset",
    "zone",
    "with",
    "override",
    "passes",
    "tolerate",
    "r",
    "ranking",
    "optional",
    "set",
    "of",
    "missing",
    "if",
    "true",
    "a b",
    "1",
    "e5",
    "`",
]
TEXTS = ["", "a", 'a"b', "'", "\\", "\n\x1b\u202e", "é😀", "#", "\U000e0001"]


class RandomTrees:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def some(self, make, least):
        return tuple(make() for _ in range(self.rng.randint(least, 3)))

    def maybe(self, make):
        return make() if self.flag() else None

    def flag(self):
        return self.rng.random() < 0.5

    def name(self):
        return tree.Name(self.rng.choice(WORDS))

    def string(self):
        return tree.String(self.rng.choice(TEXTS))

    def number(self):
        whole = self.rng.choice([0, 1, 10, 12, 2024])
        return tree.Number(
            whole if self.flag() else whole * Fraction(10) ** self.rng.randint(-9, 3)
        )

    def bound(self):
        return tree.Number(self.number().value * self.rng.choice([-1, 1]))

    def value(self):
        return self.pick(
            lambda: self.expression(0),
            self.bound,
            tree.MissingValue,
            lambda: tree.Call(tree.Name("hours"), (self.bound(),)),
            lambda: tree.ListValue(self.some(self.value, 0)),
            self.record,
        )

    def record(self):
        return tree.RecordValue(self.some(lambda: tree.FieldValue(self.name(), self.value()), 0))

    def example(self, word, expected):
        return tree.Example(self.name(), self.maybe(self.name), self.record(), word, expected)

    def expression(self, depth=4):
        if depth == 0:
            day = datetime.date.fromordinal(self.rng.randint(1, 900_000))
            zone = self.rng.choice(
                [None, datetime.UTC, datetime.timezone(datetime.timedelta(hours=-3.5))]
            )
            time = datetime.time(15, 4, 5, self.rng.choice([0, 120]), zone)
            literals = (
                lambda: tree.Date(day),
                lambda: tree.Timestamp(datetime.datetime.combine(day, time)),
                lambda: tree.Boolean(self.flag()),
                lambda: tree.String(self.rng.choice(["\\d+\\", 'a"b', "'", ""]), raw=True),
            )
            return self.pick(self.name, self.string, self.number, *literals)
        choice = self.rng.choice

        def part():
            return self.expression(self.rng.randrange(depth))

        def loop():
            return tree.Loop(self.name(), part(), self.maybe(part), part())

        def chain(form, signs):
            operands = self.some(part, 2)
            return form(tuple(choice(signs) for _ in operands[1:]), operands)

        return self.pick(
            lambda: tree.Range(part(), part()),
            lambda: tree.Braces(self.some(part, 0)),
            lambda: tree.Not(part()),
            lambda: tree.Connective(choice(["and", "or"]), self.some(part, 2)),
            lambda: tree.Connective(choice(["implies", "iff"]), (part(), part())),
            lambda: chain(tree.Comparison, ["==", "!=", "<", "<=", ">", ">="]),
            lambda: chain(tree.Addition, "+-"),
            lambda: tree.Membership(part(), part(), self.flag()),
            lambda: tree.IsMissing(part(), self.flag()),
            lambda: tree.Arithmetic(choice(["*", "/", "//", "%", "**"]), part(), part()),
            lambda: tree.Negation(part()),
            lambda: tree.Index(part(), part()),
            lambda: tree.Attribute(part(), self.name()),
            lambda: tree.Call(self.name(), self.some(part, 0)),
            lambda: tree.Aggregate(self.name(), loop(), self.some(part, 0)),
            lambda: tree.Quantifier(choice(["forall", "exists"]), loop()),
            lambda: tree.If(part(), part(), self.maybe(part)),
        )

    def member(self):
        return self.pick(
            self.name, self.string, self.bound, lambda: tree.Range(self.bound(), self.bound())
        )

    def type(self):
        return self.pick(
            lambda: tree.NamedType(self.name(), self.maybe(self.bound), self.maybe(self.bound)),
            lambda: tree.EnumType(self.some(self.member, 1)),
            lambda: tree.RowType(self.name()),
            lambda: tree.SetType(self.type()),
            lambda: tree.RankingType(self.type(), self.number()),
            lambda: tree.SeqType(self.type(), self.maybe(self.number)),
        )

    def column(self):
        return tree.FieldDeclaration(self.name(), self.type(), self.flag())

    def statement(self):
        role, word = self.rng.choice(["input", "output"]), self.rng.choice(["rule", "assume"])
        return self.pick(
            lambda: tree.Declaration(role, self.some(self.name, 1), self.type(), self.flag()),
            lambda: tree.TypeAliasStatement(self.name(), self.type()),
            lambda: tree.Table(self.name(), self.maybe(self.string), self.some(self.column, 1)),
            lambda: tree.Let(self.name(), self.some(self.name, 0), self.expression()),
            lambda: tree.Rule(word, self.name(), self.maybe(self.string), self.expression()),
            lambda: tree.Rule(
                self.rng.choice(["rule", "warn"]),
                self.name(),
                self.maybe(self.string),
                self.expression(),
                self.maybe(lambda: tree.Tolerance(self.number(), self.flag())),
                self.flag(),
            ),
            lambda: tree.Zone(self.string()),
            lambda: tree.Include(self.string()),
            lambda: tree.Let(self.name(), (), self.expression(), override=True),
            lambda: tree.Rule(
                "rule", self.name(), None, self.expression(), None, self.flag(), True
            ),
            lambda: self.example("passes", ()),
            lambda: self.example("breaks", self.some(self.name, 1)),
            lambda: self.example("allows", self.some(self.value, 0)),
        )

    def file(self):
        return tree.File(self.some(self.statement, 1))
