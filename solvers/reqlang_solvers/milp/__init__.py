"""Linear programs over choices, whole numbers and reals together, in sparse arrays.

`model.py` builds one. `integers.py` solves it exactly where it has no reals, and `mixed.py` to a
tolerance where it has. Importing either of those loads HiGHS.
"""
