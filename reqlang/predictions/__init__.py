"""Verifying predictions that are columns of a table, for `reqlang verify`, `cost` and Dask."""
