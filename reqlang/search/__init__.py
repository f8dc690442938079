"""Lowers a program to a formula, asks a solver, and turns its answer back into a y."""
