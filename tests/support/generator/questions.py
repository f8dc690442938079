"""Random questions about a generated file, and the arguments that put them to a verifier."""

import math
from dataclasses import replace

import numpy as np

from tests.support.generator.batches import FORMS
from tests.support.generator.repairs import Question, choices, feasible

# Few values give many ties, and dyadic ones add up without rounding.
TIED = [-2.0, -0.75, -0.25, 0.0, 0.0, 0.25, 0.5, 1.0, 1.0]
# No two different selections of these have nearly the same product, or the same odds.
PROBABILITIES = [0.5, 0.5, 0.13, 0.37, 0.71, 0.97]
EXACT_EXTREMES = {
    "large": [score * 2**28 for score in TIED] + [1e9 - 1],
    "small": [score * 2.0**-1000 for score in TIED],
    "subnormal": [score * 4 * 5e-324 for score in TIED],
    "close": [1.0, 1 + 2**-40, 1 - 2**-40, -1.0, 2**-40, 0.0],
    "infinite": [*TIED, math.inf, -math.inf, -math.inf, 1e9, -1e9, 1e300, -1.7e308, 1e9 - 1],
    "all infinite": [math.inf, -math.inf],
}
MIXED_MAGNITUDES = [0.1, 0.2, 0.3, -0.3, 1e-17, -1e-9, 3e-8, 1e-300, 9.9e8, -9.9e8, -math.inf]


def sequence_of(file):
    return next((output for output in file.outputs if output.kind.tag == "seq"), None)


def takes_scores(file):
    sequence = sequence_of(file)
    return sequence is None or sequence.kind.item.labelled


def situations(file, rng, count):
    """Inputs with lengths. Those that leave a real choice come first, then one of any kind."""
    sequence = sequence_of(file)
    lengths = [None] if sequence is None else [sequence.kind.length]
    if sequence and sequence.kind.length is None:
        lengths = [0, 1, 2, 3, 3, 3, 4 if len(file.all_ys(1)) < 4 else 2]
    drawn = [Question(x, rng.choice(lengths)) for x in file.xs[: 2 * count]]

    def dull(row):
        allowed = file.accepts_input(row.x) and feasible(file, row.x, row.length)[0]
        return not allowed or len(allowed) in (1, len(file.all_ys(row.length)))

    ranked = sorted(drawn, key=dull)
    return [*ranked[: count - 1], ranked[-1]]


def with_scores(file, rng, rows, pool, *, probabilities=False, transitions=False, pairs=None):
    """`pairs` says whether a bool has two scores or one logit."""
    pairs = rng.random() < 0.3 if pairs is None else pairs

    def vector(kind):
        return [rng.choice(pool) for _ in choices(kind)]

    def scores(kind, length):
        if kind.tag == "seq":
            return [vector(kind) for _ in range(length)]
        return rng.choice(pool) if kind.tag == "bool" and not pairs else vector(kind)

    shared = {"probabilities": probabilities}
    if transitions and (sequence := sequence_of(file)):
        shared["transitions"] = scores(sequence.kind, len(choices(sequence.kind)))
    return [
        replace(row, scores={o.name: scores(o.kind, row.length) for o in file.outputs}, **shared)
        for row in rows
    ]


def _strayed(rng, kind, value):
    """The value with some of its ints outside their range."""
    if kind.tag == "seq":
        return [_strayed(rng, kind.item, item) for item in value]
    return value + rng.choice([0, 0, 0, -7, 9]) if kind.tag == "int" else value


def _misspelt(kind, value):
    if kind.tag == "seq":
        return [*value[:-1], "nonesuch"] if value else value
    return value | {"nonesuch"} if kind.tag == "set" else "nonesuch"


def with_answers(file, rng, rows, *, misspelt=0.0):
    def answer(row):
        y = rng.choice(file.all_ys(row.length))
        y = {output.name: _strayed(rng, output.kind, y[output.name]) for output in file.outputs}
        if rng.random() < misspelt:
            output = rng.choice(file.outputs)
            y[output.name] = _misspelt(output.kind, y[output.name])
        return y

    return [replace(row, y=answer(row)) for row in rows]


def _bare(file, by_name):
    """One output's part may be passed without its name."""
    return next(iter(by_name.values())) if len(file.outputs) == 1 else by_name


def _options(file, rng, row):
    """The arguments that rows share, and the order of the score columns that goes with them."""
    options, order = {"strategy": row.strategy, "on_reject": "mark"}, slice(None)
    if row.scores and len(file.outputs) == 1 and rng.random() < 0.4:
        labels = choices(file.outputs[0].kind)
        order = rng.sample(range(len(labels)), len(labels))
        options["labels"] = [labels[column] for column in order]
    if row.transitions:
        options["transitions"] = np.array(row.transitions)[order][:, order]
    return options, order


def _array(kind, scores, order):
    array = np.array(scores, dtype=float)
    if kind.tag == "seq":
        array = array.reshape(-1, len(choices(kind)))
    return array[..., order] if array.ndim else array[()]


def _all_logits(row):
    return all(isinstance(scores, float) for scores in row.scores.values())


def arguments(file, rng, row):
    """The arguments of `verify`, in one of their forms."""
    options, order = _options(file, rng, row)
    if row.y:
        options["y"] = file.public(row.y)
    if row.scores:
        parts = {o.name: _array(o.kind, row.scores[o.name], order) for o in file.outputs}
        if rng.random() < 0.5:
            parts = {name: part.tolist() for name, part in parts.items()}
        as_vector = _all_logits(row) and rng.random() < 0.5
        scores = list(parts.values()) if as_vector else _bare(file, parts)
        options["probs" if row.probabilities else "scores"] = scores
    return {"x": row.x} | options


def _answers(rng, kind, values):
    if kind.tag == "set" and rng.random() < 0.5 and all(v <= {*choices(kind)} for v in values):
        return np.array([[member in value for member in choices(kind)] for value in values])
    return values


def _padded(rng, matrices, filler):
    longest = max(map(len, matrices)) + rng.randrange(2)
    array = np.full((len(matrices), longest, matrices[0].shape[1]), filler)
    for row, matrix in zip(array, matrices, strict=True):
        row[: len(matrix)] = matrix
    return array


def batch_arguments(file, rng, rows):
    """The arguments of `verify_batch`, in one of their forms."""
    first = rows[0]
    options, order = _options(file, rng, first)
    if first.y:
        parts = {o.name: _answers(rng, o.kind, [r.y[o.name] for r in rows]) for o in file.outputs}
        options["Y"] = _bare(file, parts)
    if first.scores:
        parts = {}
        for output in file.outputs:
            part = [_array(output.kind, row.scores[output.name], order) for row in rows]
            if output.kind.tag != "seq":
                part = np.array(part)
            elif rng.random() < 0.5:
                # Padding is never read, so it can neither win nor coarsen the grid.
                fillers = [0.0, 1.0] if first.probabilities else [0.0, 9e8, -math.inf, math.nan]
                part = _padded(rng, part, rng.choice(fillers))
                options["lengths"] = [row.length for row in rows]
            parts[output.name] = part
        as_matrix = _all_logits(first) and rng.random() < 0.5
        scores = np.column_stack([*parts.values()]) if as_matrix else _bare(file, parts)
        options["probs" if first.probabilities else "scores"] = scores
    return {"X": rng.choice(list(FORMS.values()))([row.x for row in rows])} | options
