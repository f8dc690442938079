"""Verify and validate Dask DataFrames, and run the commands on a cluster."""

from reqlang.errors import MissingExtraError

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise MissingExtraError(
        f'this needs Dask; install it with: pip install "reqlang[dask]" ({error})'
    ) from None

from reqlang.dask.cluster import cluster_mapper
from reqlang.dask.frames import validate, verify

__all__ = ["cluster_mapper", "validate", "verify"]
