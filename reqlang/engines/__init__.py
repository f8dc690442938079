"""The ways to find the best feasible output. `select.py` orders them, and each has a file."""
