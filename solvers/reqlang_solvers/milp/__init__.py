"""Linear programs over choices, whole numbers and reals together, in sparse arrays.

`model.py` builds one. `integers.py` solves it exactly where it has no reals, `mixed.py` to a
tolerance where it has, and `cheapest.py` under the costs of a `repair` statement. Importing any of
those three loads HiGHS.
"""
