"""The finite problem for one row, by core-guided MaxSAT.

`search.py` has the steps, which run on PySAT (`rc2.py`) or on Z3 (`with_z3.py`). The other modules
make the problem easier first.
"""
