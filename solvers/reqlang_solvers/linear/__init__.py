"""The nearest point in doubles under linear rules over a few reals, for many rows at once.

It never proves that a row is infeasible. It answers only where the point holds exactly and a
dual bound shows that none is nearer.

`problem.py` is the entry. `branches.py` turns a formula into linear systems, and `system.py` finds
each one's step (`bases.py`, `squares.py`) and rounds it (`equalities.py`). Unlike `milp`, it keeps
one dense matrix for all rows, and checks points in exact arithmetic (`matrix.py`).
"""
