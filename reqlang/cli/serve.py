"""`reqlang serve`: the verifier over HTTP."""

from __future__ import annotations

import ipaddress
import sys
from functools import partial

import click

from reqlang.cli.options import (
    with_loader,
)
from reqlang.cli.stopping import leave_signals_to_caller
from reqlang.cli.terminal import ALL_WELL, TROUBLE, say
from reqlang.core.arguments import MAX_REQUESTS
from reqlang.errors import DataError
from reqlang.verifier import Verifier
from reqlang.wording import cause_of


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 picks a free one.",
)
@click.option(
    "--workers", type=click.IntRange(1), default=1, metavar="N", help="Processes that answer."
)
@click.option("--shadow", is_flag=True, help="Enforce nothing: only say what would be done.")
@click.option(
    "--max-requests",
    type=click.IntRange(1),
    default=MAX_REQUESTS,
    show_default=True,
    metavar="N",
    help="Requests that a worker has in hand at once. Any more get status 503.",
)
@with_loader("one x, which a request can only lower")
def serve(
    load_rules: partial[Verifier],
    host: str,
    port: int,
    workers: int,
    shadow: bool,
    max_requests: int,
) -> None:
    """Answer requests to verify over HTTP, for models in any language.

    SIGHUP reloads the rules. SIGTERM and Ctrl-C finish the requests in hand, and exit 0.
    If REQLANG_TOKEN is set, callers must send it as a bearer token.
    """
    from reqlang.serve.app import token
    from reqlang.serve.workers import listen, run

    if not host:  # To a socket it would mean every address.
        raise click.BadParameter(
            "it is empty; write 0.0.0.0 for every address", param_hint="--host"
        )
    verifier, is_open, tell = load_rules(), token() is None, partial(say, err=True)
    try:
        listener = listen(host, port)
    except OSError as error:
        raise DataError(f"cannot listen on {host}, port {port}: {cause_of(error)}") from None
    with listener:
        if is_open and not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            tell("warning: REQLANG_TOKEN is not set, so whoever can reach this can read the rules")
        leave_signals_to_caller()
        stopped = run(
            verifier,
            load_rules,
            listener,
            tell,
            workers=workers,
            shadow=shadow,
            max_requests=max_requests,
        )
    sys.exit(ALL_WELL if stopped else TROUBLE)
