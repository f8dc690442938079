"""Margins, complexities and generalisation bounds, as functions of arrays."""
