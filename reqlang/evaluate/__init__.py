"""Evaluates c(x, y), for one row and for columns, and says why a rule fails."""
