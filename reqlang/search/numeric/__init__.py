"""Repair where some output is a number."""

from reqlang.search.numeric.search import NumericSearch

__all__ = ["NumericSearch"]
