"""Random enums, tables, inputs and outputs."""

import json
from dataclasses import dataclass

from tests.support.generator.kinds import (
    BOOL,
    DATE,
    INT,
    REAL,
    TEXT,
    Declared,
    Kind,
    Table,
    bounded,
    decimal,
    read,
    seq_of,
    set_of,
)
from tests.support.generator.samples import records
from tests.support.generator.terms import spell

WORDS = ["deny", "review", "approve", "B-PER", "O", "cat", "Cat sat", "grün"]
TITLES = ["Up", "Alien", "Big Fish", "Heat", "Amélie", "7"]
NAMES = [
    *["a", "b", "c", "order", "note", "iffy", "größe", "Loan Amount ($)"],
    *["type", "date", "text", "count", "rule", "output"],
]
DIGITS = bounded("int", 0, 2)


@dataclass(frozen=True)
class World:
    """The named types of one file."""

    word: Kind
    number: Kind
    keyed: Kind  # A row of a table with keys.
    unkeyed: Kind  # A row of a table that may be empty or hold a row twice.


def _small_int(rng):
    low = rng.randint(-2, 1)
    return bounded("int", low, low + rng.randint(1, 5))


# From the name of a shape to the kinds of its outputs.
ONE_LABEL = {
    "enum": lambda rng, world: [world.word],
    "int_enum": lambda rng, world: [world.number],
    "bool": lambda rng, world: [BOOL],
    "row": lambda rng, world: [world.keyed],
    "int": lambda rng, world: [_small_int(rng)],
}
FINITE = ONE_LABEL | {
    "set": lambda rng, world: [set_of(rng.choice([world.word, world.number, world.keyed]))],
    "seq": lambda rng, world: [seq_of(world.word, rng.choice([None, None, 3]))],
    "several": lambda rng, world: rng.sample(
        [BOOL, BOOL, world.word, world.keyed, DIGITS, set_of(world.number)], rng.randint(2, 3)
    ),
    "ints": lambda rng, world: [_small_int(rng) for _ in range(rng.randint(2, 3))],
    "bools": lambda rng, world: [BOOL] * rng.randint(2, 6),
    "row_set": lambda rng, world: [set_of(world.keyed)],
    "row_seq": lambda rng, world: [seq_of(world.keyed, rng.choice([None, 2]))],
    "number_seq": lambda rng, world: [seq_of(rng.choice([world.number, DIGITS, BOOL]))],
    "seq_and_more": lambda rng, world: rng.sample(
        [seq_of(world.word, rng.choice([None, 2])), rng.choice([BOOL, DIGITS, world.number])], 2
    ),
}
STRUCTURED = [shape for shape in FINITE if shape not in ONE_LABEL]
SHAPES = FINITE | {
    # Wide enough to be searched as a number, beside outputs that are searched as labels.
    "wide_int": lambda rng, world: rng.sample(
        [bounded("int", -4, 130), rng.choice([BOOL, DIGITS, world.word, world.keyed])], 2
    ),
    "reals": lambda rng, world: [REAL, bounded("real", 0, "")],
    "text": lambda rng, world: [TEXT, DATE][: rng.randint(1, 2)],
    "none": lambda rng, world: [],
}
# More outputs that cannot be listed, for the tests of repair alone.
MIXED = {
    "real_and_label": lambda rng, world: rng.sample(
        [REAL, rng.choice([BOOL, DIGITS, world.word, world.keyed, set_of(world.number)])], 2
    ),
    "open_ints": lambda rng, world: [INT, bounded("int", 0, "")][: rng.randint(1, 2)],
    "real_seq": lambda rng, world: [seq_of(REAL, rng.choice([None, 2]))],
    "text_and_more": lambda rng, world: rng.sample(
        [rng.choice([TEXT, DATE]), rng.choice([BOOL, REAL, world.word, set_of(world.word)])], 2
    ),
}


def _scalars(rng, labels):
    ranged = [_small_int(rng), bounded("int", 0, ""), bounded("real", -0.3, 1.1)]
    return [
        BOOL,
        INT,
        INT,
        REAL,
        REAL,
        decimal(1),
        TEXT,
        DATE,
        bounded("real", "", 2.5),
        *ranged,
        *labels,
    ]


def _fill(rng, table, kinds, keys):
    table.columns += [
        Declared(name, kind, optional=rng.random() < 0.3)
        for name, kind in zip(rng.sample(NAMES, len(kinds)), kinds, strict=True)
    ]
    table.given += records(rng, table.columns, len(keys))
    for key, given in zip(keys, table.given, strict=True):
        if table.keyed:
            given["key"] = key
        table.rows[key] = read(table.columns, given)[0]


def make_world(rng):
    word = Kind("enum", "Word", members=tuple(rng.sample(WORDS, rng.randint(2, 4))))
    numbers = rng.choice([range(3), range(1, 5), rng.sample([-1, 0, 1, 2, 5, 10], 3)])
    number = Kind("enum", "Number", members=tuple(numbers))

    key_kind, keys = rng.choice([(TEXT, TITLES), (TEXT, TITLES), (INT, [3, 0, 12, 1, -4, 2])])
    films = Table("films", keyed=True, columns=[Declared("key", key_kind)])
    keyed = Kind(
        "row", "row of films", members=(*rng.sample(keys, rng.randint(2, 5)),), table=films
    )
    choices = [*_scalars(rng, [word, number, keyed, keyed]), seq_of(REAL, 2), set_of(word)]
    _fill(rng, films, rng.sample(choices, 3), keyed.members)

    anchors = Table("anchors", keyed=False)
    unkeyed = Kind("row", "", members=tuple(range(rng.choice([0, 1, 3, 4]))), table=anchors)
    _fill(rng, anchors, [*rng.sample(choices, 2), seq_of(REAL, 2)], unkeyed.members)
    return World(word, number, keyed, unkeyed)


def make_inputs(rng, world):
    labels = [world.word, world.number, world.keyed]
    sets = [set_of(item) for item in (*labels, TEXT, INT)]
    sequences = [seq_of(item) for item in (*labels, BOOL, INT, REAL, TEXT, DATE)]
    sequences += [seq_of(REAL, 2), seq_of(REAL, 2), seq_of(DIGITS, 3)]
    kinds = rng.sample(_scalars(rng, labels), rng.randint(3, 6))
    for kind in rng.sample(sets + sequences, rng.randint(0, 3)):
        kinds += [kind] * rng.choice([1, 1, 2])
    if rng.random() < 0.25:
        kinds = [rng.choice([INT, REAL, REAL]) for _ in range(4)]  # A file of arithmetic.
    elif rng.random() < 0.25:
        kinds.append(seq_of(REAL, 2))  # Something to measure distances from.
    names = rng.sample(NAMES, len(kinds))
    return [Declared(n, kind, rng.random() < 0.3) for n, kind in zip(names, kinds, strict=True)]


def make_outputs(rng, world, shape):
    kinds = (SHAPES | MIXED)[shape](rng, world)
    return [Declared(name, kind) for name, kind in zip("yzwust", kinds, strict=False)]


def field_text(declared):
    return f"{spell(declared.name)}: {'optional ' * declared.optional}{declared.kind.text}"


def world_statements(world):
    words = [word if word.isidentifier() else json.dumps(word) for word in world.word.members]
    numbers = world.number.members
    run = numbers == tuple(range(numbers[0], numbers[-1] + 1))
    members = f"{numbers[0]}..{numbers[-1]}" if run else ", ".join(map(str, numbers))
    yield f"type Word = {{{', '.join(words)}}}"
    yield f"type Number = {{{members}}}"
    for table in (world.keyed.table, world.unkeyed.table):
        yield f"table {table.name} {{{', '.join(map(field_text, table.columns))}}}"
