"""Verify and validate Dask DataFrames, and run the commands on a cluster."""

from reqlang.errors import needing_extra

with needing_extra("dask", "Dask"):
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401

from reqlang.dask.cluster import cluster_mapper
from reqlang.dask.frames import validate, verify

__all__ = ["cluster_mapper", "validate", "verify"]
