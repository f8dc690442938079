"""A program and an x become a formula (`scope.py`), or a linear program (`milp`)."""
