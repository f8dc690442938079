"""The parts of examples/theory.py. Each prints its table, and returns the figures to plot."""
