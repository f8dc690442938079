"""`--scheduler`, which runs a command's pieces on a Dask cluster."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

import click

from reqlang.validation.validation import Mapper

scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)


def mapper_at(address: str | None) -> AbstractContextManager[Mapper | None]:
    if address is None:
        return nullcontext()
    from reqlang.dask import cluster_mapper

    return cluster_mapper(address)
