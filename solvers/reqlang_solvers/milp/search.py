"""The compiled searches over whole columns: depth first for any rows, and a cut for implications.

Any dual values for the rows write a point's gain as a constant less a *loss*. The loss adds up
each column's distance from its better bound times its reduced gain, and each row's slack times its
dual. No term is negative, so a cap on the loss fixes most columns, and prunes the rest exactly.
"""

from __future__ import annotations

import numpy as np

from reqlang_solvers.kernels import Array, Floats, FloatsOut, FloatTableOut, Ints, IntsOut, kernel

# The lines of a search's table of rows, and of its table of columns. _LEAST and _MOST bound a row's
# sum, and _REACH is the most that one column can move it. GUIDE is the value to try first.
FLOOR, CEILING, DUAL, _LEAST, _MOST, _REACH = range(6)
LOWER, UPPER, REDUCED, GUIDE = range(4)
_ENDLESS = 1 << 60


@kernel
def _move(
    column: int,
    low: float,
    high: float,
    starts: Ints,
    at: Ints,
    weights: Floats,
    columns: FloatTableOut,
    rows: FloatTableOut,
) -> float:
    """Give a column other bounds, and return what that adds to the least loss."""
    raised, lowered = low - columns[LOWER, column], high - columns[UPPER, column]
    columns[LOWER, column], columns[UPPER, column] = low, high
    reduced = columns[REDUCED, column]
    loss = -reduced * (lowered if reduced > 0 else raised)
    for entry in range(starts[column], starts[column + 1]):
        row, weight = at[entry], weights[entry]
        dual, least, most = rows[DUAL, row], rows[_LEAST, row], rows[_MOST, row]
        rows[_LEAST, row] += weight * (raised if weight > 0 else lowered)
        rows[_MOST, row] += weight * (lowered if weight > 0 else raised)
        if dual > 0:
            end = rows[CEILING, row]
            loss += dual * (min(most, end) - min(rows[_MOST, row], end))
        elif dual < 0:
            end = rows[FLOOR, row]
            loss += dual * (max(least, end) - max(rows[_LEAST, row], end))
    return float(loss)


@kernel
def _start(
    starts: Ints, at: Ints, weights: Floats, columns: FloatTableOut, rows: FloatTableOut, cap: float
) -> float:
    """Narrow the columns and rows to what the cap allows, and return the least loss."""
    for column in range(columns.shape[1]):
        low, high, reduced = (
            columns[LOWER, column],
            columns[UPPER, column],
            columns[REDUCED, column],
        )
        if abs(reduced) * (high - low) > cap:
            steps = np.floor(cap / abs(reduced) * (1 + 1e-12))
            low, high = (high - steps, high) if reduced > 0 else (low, low + steps)
            columns[LOWER, column], columns[UPPER, column] = low, high
        for entry in range(starts[column], starts[column + 1]):
            row, ends = at[entry], (weights[entry] * low, weights[entry] * high)
            rows[_LEAST, row] += min(ends)
            rows[_MOST, row] += max(ends)
            rows[_REACH, row] = max(rows[_REACH, row], max(ends) - min(ends))
    loss = 0.0
    for row in range(rows.shape[1]):
        dual, floor, ceiling = rows[DUAL, row], rows[FLOOR, row], rows[CEILING, row]
        if dual > 0:
            loss += dual * max(ceiling - rows[_MOST, row], 0)
            rows[FLOOR, row] = max(floor, ceiling - cap / dual * (1 + 1e-12))
        elif dual < 0:
            loss += dual * min(floor - rows[_LEAST, row], 0)
            rows[CEILING, row] = min(ceiling, floor - cap / dual * (1 + 1e-12))
    return loss


@kernel
def _cumsum(counts: IntsOut) -> None:
    for place in range(1, len(counts)):
        counts[place] += counts[place - 1]


@kernel
def _is_better(point: Floats, best: Floats, gains: Ints, ranks: Ints) -> bool:
    lead, first = 0, 0.0
    for column in range(len(point)):
        if point[column] != best[column]:
            lead += gains[column] * int(point[column] - best[column])
            first = first or ranks[column] * (point[column] - best[column])
    return lead > 0 or (lead == 0 and first > 0)


def depth_first(
    starts: Ints,
    at: Ints,
    weights: Floats,
    columns: FloatTableOut,
    rows: FloatTableOut,
    gains: Ints,
    ranks: Ints,
    best: FloatsOut,
    sequence: Ints,
    cap: float,
    change: float,
    first_only: bool,
    work: int,
) -> int:
    """Put the best point whose loss is within the cap into `best`, and return the work left.

    `best` starts with a point to beat, or NaN. Each point that is found sets the cap to its own
    loss plus `change`. Columns are tried in the order of `sequence`, and with `first_only` the
    first point ends the search. Less than 0 left means that it gave up.
    """
    loss = _start(starts, at, weights, columns, rows, cap)
    order = sequence[columns[LOWER, sequence] < columns[UPPER, sequence]]  # Slow to compile.
    arrays = starts, at, weights, columns, rows, gains, ranks, best, order
    return _descend(*arrays, loss, cap, change, first_only, work)


@kernel
def _descend(
    starts: Ints,
    at: Ints,
    weights: Floats,
    columns: FloatTableOut,
    rows: FloatTableOut,
    gains: Ints,
    ranks: Ints,
    best: FloatsOut,
    order: Ints,
    loss: float,
    cap: float,
    change: float,
    first_only: bool,
    work: int,
) -> int:
    lower, upper, count = columns[LOWER], columns[UPPER], rows.shape[1]
    firsts = np.zeros(count + 2, np.int64)  # Of each row's entries in the open columns.
    for column in order:
        for entry in range(starts[column], starts[column + 1]):
            firsts[at[entry] + 2] += 1
    _cumsum(firsts)
    members, factors = np.empty(firsts[-1], np.int64), np.empty(firsts[-1])
    for column in order:
        for entry in range(starts[column], starts[column + 1]):
            place = firsts[at[entry] + 1]
            members[place], factors[place] = column, weights[entry]
            firsts[at[entry] + 1] += 1

    capacity = 8 * len(order) + 4096
    trail = np.empty((capacity, 3))  # A column, and the bounds that it had.
    branches = np.empty((capacity, 5))  # The trail's length, the place, the loss, the other bounds.
    queue: Array = np.arange(count)  # The rows that are yet to be read.
    queued, waiting = np.ones(count, np.bool_), count
    moves = depth = place = 0
    column, low, high = -1, 0.0, 0.0  # The move to make next, if any.
    row = entry = stop = 0  # The row being read.
    work -= len(at) // 4
    while work >= 0 and moves < capacity:
        failed = False
        if column >= 0:
            trail[moves, 0], trail[moves, 1], trail[moves, 2] = column, lower[column], upper[column]
            moves += 1
            loss += _move(column, low, high, starts, at, weights, columns, rows)
            for each in range(starts[column], starts[column + 1]):
                if not queued[at[each]]:
                    queue[waiting], queued[at[each]] = at[each], True
                    waiting += 1
            work -= 4 + 2 * (starts[column + 1] - starts[column])
            column, failed = -1, loss > cap
        elif entry < stop:  # Narrow the next column that could break the row.
            above, below = (
                rows[CEILING, row] - rows[_LEAST, row],
                rows[_MOST, row] - rows[FLOOR, row],
            )
            failed = above < 0 or below < 0
            while entry < stop and column < 0 and not failed:
                member, factor = members[entry], factors[entry]
                entry, work = entry + 1, work - 1
                if abs(factor) * (upper[member] - lower[member]) > min(above, below):
                    rise, fall = (above, below) if factor > 0 else (below, above)
                    high = min(upper[member], lower[member] + np.floor(rise / abs(factor)))
                    low = max(lower[member], upper[member] - np.floor(fall / abs(factor)))
                    failed = low > high
                    if high - low < upper[member] - lower[member]:
                        column = member
        elif waiting:
            waiting -= 1
            row = int(queue[waiting])
            queued[row] = False
            slack = min(rows[CEILING, row] - rows[_LEAST, row], rows[_MOST, row] - rows[FLOOR, row])
            failed = slack < 0
            if slack < rows[_REACH, row]:
                entry, stop = firsts[row], firsts[row + 1]
        else:
            while place < len(order) and lower[order[place]] == upper[order[place]]:
                place += 1
            failed = loss > cap or place == len(order)
            if not failed:
                column = order[place]
                least, most = lower[column], upper[column]
                value = min(max(columns[GUIDE, column], least), most)
                low, high = value, value if value == least else most
                other = (value + 1, most) if value == least else (least, value - 1)
                branches[depth, 0], branches[depth, 1], branches[depth, 2] = moves, place, loss
                branches[depth, 3], branches[depth, 4] = other
                depth += 1
            elif loss <= cap:
                if np.isnan(best[0]) or _is_better(lower, best, gains, ranks):
                    for each in range(len(best)):
                        best[each] = lower[each]
                if first_only:
                    return work
                cap, work = min(cap, loss + change), work - len(best) // 4
        if failed:
            if not depth:
                return max(work, 0)
            depth -= 1
            while moves > branches[depth, 0]:
                moves -= 1
                undone = int(trail[moves, 0])
                _move(undone, trail[moves, 1], trail[moves, 2], starts, at, weights, columns, rows)
            while waiting:
                waiting -= 1
                queued[queue[waiting]] = False
            place, loss, entry = int(branches[depth, 1]), branches[depth, 2], stop
            column, low, high = order[place], branches[depth, 3], branches[depth, 4]
    return -1


@kernel
def best_closure(tails: Ints, heads: Ints, gains: Ints, chosen: IntsOut) -> None:
    """The least of the highest-gaining sets in which each tail brings its head: Dinic's method.

    A gain flows along implications to the losses that it brings. What gain is left over, and all
    that it still reaches, is the set.
    """
    size, left = len(gains), gains.copy()
    firsts = np.zeros(size + 2, np.int64)
    for edge in range(len(tails)):
        firsts[tails[edge] + 2] += 1
        firsts[heads[edge] + 2] += 1
    _cumsum(firsts)
    arcs = np.empty(2 * len(tails), np.int64)  # Arc 2e runs along edge e, and 2e + 1 against it.
    ends, spare = np.empty_like(arcs), np.zeros_like(arcs)
    for arc in range(len(arcs)):
        pair = tails[arc // 2], heads[arc // 2]
        start, ends[arc], spare[arc] = pair[arc % 2], pair[1 - arc % 2], _ENDLESS * (1 - arc % 2)
        arcs[firsts[start + 1]] = arc
        firsts[start + 1] += 1

    levels, queue, path = (
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    while True:
        levels[:], sources, reached = -1, 0, False
        for node in range(size):
            if left[node] > 0:
                levels[node], queue[sources] = 0, node
                sources += 1
        read, written = 0, sources
        while read < written:
            node, read = queue[read], read + 1
            reached |= left[node] < 0
            for arc in arcs[firsts[node] : firsts[node + 1]]:
                if spare[arc] > 0 and levels[ends[arc]] < 0:
                    levels[ends[arc]], queue[written] = levels[node] + 1, ends[arc]
                    written += 1
        if not reached:
            for node in range(size):
                chosen[node] = levels[node] >= 0
            return
        following = firsts[:size].copy()
        for source in queue[:sources]:
            node, depth = source, 0
            while left[source] > 0 and depth >= 0:
                if left[node] < 0:
                    flow = min(left[source], -left[node])
                    for arc in path[:depth]:
                        flow = min(flow, spare[arc])
                    for arc in path[:depth]:
                        spare[arc] -= flow
                        spare[arc ^ 1] += flow
                    left[source] -= flow
                    left[node] += flow
                    node, depth = source, 0
                elif following[node] == firsts[node + 1]:
                    levels[node], depth = -1, depth - 1
                    node = ends[path[max(depth, 0)] ^ 1] if depth >= 0 else source
                else:
                    arc = arcs[following[node]]
                    if spare[arc] > 0 and levels[ends[arc]] == levels[node] + 1:
                        path[depth], depth, node = arc, depth + 1, ends[arc]
                    else:
                        following[node] += 1
