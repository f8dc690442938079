"""Label sets: the ROAD-R rules, and a tree of labels."""

from __future__ import annotations

import multiprocessing
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import structured_peers as peers
from pysat.formula import CNF
from pysat.solvers import Solver
from timing import Race

import reqlang
from reqlang.analysis.formats.importing import import_rules

ROAD_LABELS = 41
TREE_LABELS = 500
POOL = 200
RC2_ROWS = 1000
PISHIELD_ROWS = 16_384
MOST_BYTES = 1e9


def road_rules(data: Path) -> tuple[peers.Clauses, str]:
    """As PySAT reads them, and as reqlang imports them."""
    path = data / "road-r" / "requirements_dimacs.txt"
    return CNF(from_file=str(path)).clauses, import_rules(path)


def rule_text(clauses: peers.Clauses, labels: int) -> str:
    lines = [f"output y: set of {{{', '.join(f'y_{k}' for k in range(labels))}}}"]
    for number, clause in enumerate(clauses):
        literals = (f"y_{abs(lit) - 1} {'in' if lit > 0 else 'not in'} y" for lit in clause)
        lines.append(f"rule clause_{number}: {' or '.join(literals)}")
    return "\n".join(lines)


def noisy_scores(clauses: peers.Clauses, labels: int, rows: int) -> np.ndarray:
    """Logits of ±2 round sparse feasible sets, plus normal noise of deviation 2."""
    random, pool = np.random.default_rng(0), []
    with Solver(bootstrap_with=clauses) as solver:
        while len(pool) < POOL:
            solver.set_phases(list(range(-labels, 0)))
            if solver.solve((random.choice(labels, 3, replace=False) + 1).tolist()):
                pool.append(2.0 * np.sign(solver.get_model()))
    logits, scores = np.array(pool), random.normal(0, 2, (rows, labels))
    for start in range(0, rows, 10_000):  # In blocks, so that no copy raises the peak memory.
        block = scores[start : start + 10_000]
        block += logits[random.integers(POOL, size=len(block))]
    return scores


def repair(rules: reqlang.Verifier | str, scores: np.ndarray) -> np.ndarray:
    """Text is loaded afresh."""
    verifier = reqlang.loads(rules) if isinstance(rules, str) else rules
    return verifier.verify_batch(None, scores=scores).y


def same_sets(clauses: peers.Clauses, ours: np.ndarray, theirs: np.ndarray) -> None:
    """The scores are continuous, so each row has one optimum."""
    assert peers.obeys(clauses, ours).all()
    shared = min(len(ours), len(theirs))
    np.testing.assert_array_equal(ours[:shared], theirs[:shared])


def road(data: Path, rows: int, notes: list[str]) -> Iterator[Race]:
    clauses, text = road_rules(data)
    scores = noisy_scores(clauses, ROAD_LABELS, rows)
    rules, sample = reqlang.loads(text), scores[:RC2_ROWS]
    rc2, same = peers.rc2(clauses, sample), partial(same_sets, clauses)
    notes.append(f"ROAD-R: {np.mean(~peers.obeys(clauses, scores > 0)):.1%} of rows break a rule.")

    def as_rows(sets: list[frozenset[str]]) -> np.ndarray:
        return np.array([[f"y_{k}" in y for k in range(ROAD_LABELS)] for y in sets])

    yield Race(
        f"ROAD-R, {rows:,} rows, for each",
        partial(repair, rules, scores),
        rc2,
        as_fast=600,
        calls=rows,
        peer_calls=len(sample),
        compare=same,
    )
    yield Race(
        "ROAD-R, one row at a time",
        lambda: [rules.verify(None, scores=row).y for row in sample],
        rc2,
        as_fast=20,
        calls=len(sample),
        compare=lambda ours, theirs: same(as_rows(ours), theirs),
    )
    first = int(peers.obeys(clauses, sample > 0).argmin())  # One that needs a repair.
    yield Race(
        f"ROAD-R, load and first answer, against {len(sample):,} rows",
        lambda: reqlang.loads(text).verify(None, scores=sample[first]).y,
        rc2,
        at_most=RC2_ROWS / len(sample),
        compare=lambda ours, theirs: same(as_rows([ours]), theirs[first:]),
    )


def shield(data: Path, rows: int, notes: list[str]) -> Iterator[Race]:
    """PiShield's file is a little stronger than the DIMACS one, so both sides get that file."""
    path = data / "road-r" / "pishield_rules.txt"
    clauses = [
        [(int(k) + 1) * (-1 if no else 1) for no, k in re.findall(r"(not )?y_(\d+)", line)]
        for line in path.read_text().splitlines()
        if line.strip()
    ]
    rules = reqlang.loads(import_rules(path))
    scores = noisy_scores(clauses, ROAD_LABELS, rows)
    sample = scores[:PISHIELD_ROWS]
    broken = ~peers.obeys(clauses, sample > 0)

    def compare(ours: np.ndarray, theirs: np.ndarray) -> None:
        assert peers.obeys(clauses, ours).all()
        feasible = peers.obeys(clauses, theirs)
        loss = (sample * ours[: len(sample)] - sample * theirs).sum(axis=1)
        assert (loss[feasible] > -1e-9).all()
        notes.append(
            f"PiShield: of {broken.sum():,} repairs, {feasible[broken].mean():.1%} are feasible "
            f"and {(feasible & (loss < 1e-9))[broken].mean():.1%} are optimal."
        )

    yield Race(
        f"ROAD-R in PiShield's version, {rows:,} rows, for each",
        partial(repair, rules, scores),
        peers.pishield(path, sample),
        calls=rows,
        peer_calls=len(sample),
        compare=compare,
    )


def tree(_data: Path, rows: int, _notes: list[str]) -> Iterator[Race]:
    random = np.random.default_rng(0)
    names = random.permutation(TREE_LABELS).tolist()
    parents = {names[at]: names[random.integers(at)] for at in range(1, TREE_LABELS)}
    clauses = [[-child - 1, parent + 1] for child, parent in sorted(parents.items())]
    scores = noisy_scores(clauses, TREE_LABELS, rows // 10)
    sample = scores[: RC2_ROWS // 5]
    rc2 = peers.rc2(clauses, sample)
    table = reqlang.loads(
        "table labels {id: int, parent: optional row of labels}  output y: set of row of labels "
        "rule closed: forall k in y where k.parent is not missing: k.parent in y",
        tables={"labels": [{"id": k, "parent": parents.get(k)} for k in range(TREE_LABELS)]},
    )
    forms = {"rules": reqlang.loads(rule_text(clauses, TREE_LABELS)), "a table": table}
    for form, rules in forms.items():
        yield Race(
            f"Tree of {TREE_LABELS} labels as {form}, {len(scores):,} rows, for each",
            partial(repair, rules, scores),
            rc2,
            as_fast=150,
            calls=len(scores),
            peer_calls=len(sample),
            compare=partial(same_sets, clauses),
        )


def more_rows(data: Path, rows: int, _notes: list[str]) -> Iterator[Race]:
    clauses, text = road_rules(data)
    scores = noisy_scores(clauses, ROAD_LABELS, 10 * rows)
    for state, rules in {"fresh": text, "warm": reqlang.loads(text)}.items():
        yield Race(
            f"ROAD-R, {len(scores):,} rows, {state} verifier",
            partial(repair, rules, scores),
            {f"reqlang, {rows:,} rows": partial(repair, rules, scores[:rows])},
            at_most=12,
            compare=partial(same_sets, clauses),
        )


def memory(data: Path, rows: int) -> tuple[str, bool]:
    """A sentence on a new process's peak memory, and whether that is within the target."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        first, extra = process.submit(_first_answer_and_peak, data, rows).result()
    met = extra <= MOST_BYTES
    return (
        f"In a new process, loading ROAD-R and a first repair take {first * 1e3:,.0f} ms. With "
        f"{rows:,} rows its peak memory, Python included, is {extra / 1e6:,.0f} MB beyond the "
        f"scores (target: at most {MOST_BYTES / 1e6:,.0f} MB, {'met' if met else 'missed'})."
    ), met


def _first_answer_and_peak(data: Path, rows: int) -> tuple[float, int]:
    clauses, text = road_rules(data)
    scores = noisy_scores(clauses, ROAD_LABELS, rows)
    broken = scores[peers.obeys(clauses, scores[:POOL] > 0).argmin()]
    start = time.perf_counter()
    rules = reqlang.loads(text)
    rules.verify(None, scores=broken)
    seconds = time.perf_counter() - start
    sets = repair(rules, scores)
    # `getrusage` would report the parent's peak, which a child inherits.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert peers.obeys(clauses, sets).all()
    return seconds, int(peak[1]) * 1024 - scores.nbytes
