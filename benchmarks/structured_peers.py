"""RC2, PiShield and pytorch-crf, each in the forms that suit it. Torch loads only when needed."""

from __future__ import annotations

import contextlib
import io
import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pysat.examples.rc2 import RC2, RC2Stratified
from pysat.formula import WCNF
from timing import Work, fastest

Clauses = list[list[int]]

WEIGHT_SCALE = 2**26  # RC2 needs whole weights.
TUNING_ROWS = 20
RC2_OPTIONS = ("adapt", "exhaust", "minz")
SAT_SOLVERS = ("glucose3", "glucose4", "minisat22", "minisat-gh", "maplesat", "cadical195")
FORBIDDEN = -1e9


def obeys(clauses: Clauses, sets: np.ndarray) -> np.ndarray:
    """Which rows of an (n, K) boolean array satisfy every clause."""
    members, good = np.ascontiguousarray(sets.T), np.ones(len(sets), dtype=bool)
    for clause in clauses:
        good &= np.any([members[abs(lit) - 1] == (lit > 0) for lit in clause], axis=0)
    return good


def rc2(clauses: Clauses, scores: np.ndarray) -> dict[str, Work]:
    """RC2's quickest form on these rows: its options are tuned first, and then its SAT solver."""
    formula = WCNF()
    formula.extend(clauses)
    formula.nv = scores.shape[1]
    rows = [
        ([[k if w > 0 else -k] for k, w in enumerate(row, 1) if w], [abs(w) for w in row if w])
        for row in np.rint(scores * WEIGHT_SCALE).astype(np.int64).tolist()
    ]

    def solve(make: partial[RC2], count: int | None) -> np.ndarray:
        models = []
        for formula.soft, formula.wght in rows[:count]:
            with make(formula) as solver:
                models.append(solver.compute())
        return np.array(models) > 0

    def tuned(makers: dict[str, partial[RC2]]) -> tuple[str, partial[RC2]]:
        name = fastest({name: partial(solve, make, TUNING_ROWS) for name, make in makers.items()})
        return name, makers[name]

    name, make = tuned(
        {
            ", ".join([kind.__name__, *on]): partial(kind, **dict.fromkeys(on, True))
            for kind in (RC2, RC2Stratified)
            for count in range(len(RC2_OPTIONS) + 1)
            for on in itertools.combinations(RC2_OPTIONS, count)
        }
    )
    name, make = tuned({f"{name}, {sat}": partial(make, solver=sat) for sat in SAT_SOLVERS})
    return {name: partial(solve, make, None)}


def pishield(rules: Path, scores: np.ndarray) -> dict[str, Work]:
    """PiShield's label sets, in its quickest batch size. Its layer is built beforehand."""
    import torch
    from pishield.shield_layer import build_shield_layer

    order = ",".join(map(str, range(scores.shape[1])))
    with contextlib.redirect_stdout(io.StringIO()):
        layer = build_shield_layer(scores.shape[1], str(rules), "custom", order, "propositional")
    probs = torch.sigmoid(torch.tensor(scores, dtype=torch.float32))

    def correct(size: int) -> np.ndarray:
        with torch.no_grad():
            return (torch.cat([layer(batch) for batch in probs.split(size)]) > 0.5).numpy()

    forms = {f"PiShield, batches of {size}": partial(correct, size) for size in (1024, 4096, 16384)}
    name = fastest(forms, 1)
    return {name: forms[name]}


def bio_moves(labels: Sequence[str]) -> np.ndarray:
    """Whether each label may be followed by each. The row of `O` also serves for the start."""
    return np.array([[b[0] != "I" or a[2:] == b[2:] for b in labels] for a in labels])


def crf(
    labels: Sequence[str], scores: Sequence[np.ndarray], sizes: Sequence[int]
) -> dict[str, Work]:
    """Viterbi under the BIO scheme, for each batch size. Sorting and padding are not timed."""
    import torch
    from torchcrf import CRF

    model = CRF(len(labels))
    penalties = torch.tensor(np.where(bio_moves(labels), 0, FORBIDDEN), dtype=torch.float32)
    model.transitions.data = penalties
    model.start_transitions.data = penalties[labels.index("O")]
    model.end_transitions.data.zero_()
    order = np.argsort([len(table) for table in scores])
    places = np.argsort(order).tolist()
    pad = torch.nn.utils.rnn.pad_sequence

    def form(size: int) -> Work:
        batches = []
        for start in range(0, len(order), size):
            tables = [torch.tensor(scores[row]) for row in order[start : start + size]]
            batches.append((pad(tables), pad([torch.ones(len(t), dtype=bool) for t in tables])))

        def decode() -> list[list[int]]:
            with torch.no_grad():
                paths = [path for batch in batches for path in model.decode(*batch)]
            return [paths[place] for place in places]

        return decode

    return {f"pytorch-crf, sorted batches of {size}": form(size) for size in sizes}
