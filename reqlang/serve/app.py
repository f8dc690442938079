"""The routes, and what stands before each: the token, and the limits on load and size."""

from __future__ import annotations

import asyncio
import hmac
import json
import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from reqlang.core import arguments
from reqlang.errors import DataError, UnsupportedError
from reqlang.loading import verifier_of
from reqlang.serve import page
from reqlang.serve.calls import MAX_BYTES, Calls, Json, RequestTooLarge, read_body
from reqlang.serve.metrics import Metrics
from reqlang.serve.openapi import HASH_HEADER, openapi
from reqlang.verifier import Verifier

Endpoint = Callable[[Request], Awaitable[Response]]

_MAX_SCRAPES = 4  # They have threads of their own, so that the metrics can show an overload.
_SECONDS_TO_SEND = 10.0  # For a body, so that a stalled client cannot hold its place for ever.

log = logging.getLogger("reqlang.serve")


def create_app(
    rules: Verifier | str | os.PathLike[str],
    *,
    shadow: bool = False,
    max_requests: int = arguments.MAX_REQUESTS,
) -> FastAPI:
    """Make the service as an ASGI app, for a server of your own.

    If `REQLANG_TOKEN` is set now, every route that shows or uses the rules needs it.

    Parameters
    ----------
    rules : Verifier, str or path-like
        The rules. Their timeout is the most that a request may ask for.
    shadow : bool, default False
        Answer with the model's own y, and put the real result under `would`.
    max_requests : int, default 64
        How many requests may be in hand at once. Any more get status 503.

    Returns
    -------
    fastapi.FastAPI

    Raises
    ------
    DataError
        If `REQLANG_TOKEN` is set, but empty.
    UnsupportedError
        If the rules are a Python function.

    Examples
    --------
    >>> from fastapi.testclient import TestClient
    >>> from reqlang.serve import create_app
    >>> client = TestClient(create_app("examples/loan.req"))
    >>> x = {"age": 41, "income": 30_000, "debt": 15_000, "history": "good"}
    >>> client.post("/verify", json={"x": x, "probs": [0.1, 0.2, 0.7]}).json()["y"]
    'review'
    """
    return Service(verifier_of(rules), shadow, max_requests).app()


def token() -> bytes | None:
    if (text := os.environ.get("REQLANG_TOKEN")) is None:
        return None
    if not text.strip():  # A secret that failed to arrive must not open the service.
        raise DataError("REQLANG_TOKEN is set, but empty; give it a secret, or unset it")
    return os.fsencode(text.strip())


class _Threads:
    """A pool without a queue. Only the event loop uses it, so it needs no lock."""

    def __init__(self, size: int) -> None:
        self._free, self._pool = size, ThreadPoolExecutor(size, "reqlang-request")

    @contextmanager
    def reserved(self) -> Iterator[Callable[..., Awaitable[bytes]]]:
        """Gives a function that runs another in the reserved thread."""
        if not self._free:
            raise HTTPException(503, "the service is busy; try again", {"Retry-After": "1"})
        self._free -= 1
        try:
            yield partial(asyncio.get_running_loop().run_in_executor, self._pool)
        finally:
            self._free += 1


class Service:
    """Requests are read in the event loop, and each is answered in a thread of its own."""

    def __init__(self, rules: Verifier, shadow: bool, max_requests: int) -> None:
        self._token, self._shadow, self._metrics = token(), shadow, Metrics()
        self._requests = _Threads(arguments.count("max_requests", max_requests))
        self._scrapes = _Threads(_MAX_SCRAPES)
        self.use_rules(rules)

    def use_rules(self, rules: Verifier) -> None:
        """Requests that have begun end under the rules that they began with."""
        rules.problem.rule_file("the service")
        rules.prepare()
        self._metrics.declare(rules)
        self._current = Calls(rules, self._metrics, self._shadow), rules.program.sha256

    def app(self, **options: Any) -> FastAPI:
        app = FastAPI(openapi_url=None, redirect_slashes=False, **options)
        posts: dict[str, Callable[[Calls, object], Json]] = {
            "/verify": Calls.verify,
            "/check": Calls.check,
            "/verify_batch": Calls.verify_batch,
            "/try": lambda calls, request: page.tried(calls.rules, request),
        }
        gets: dict[str, Callable[[Calls, object], Json]] = {
            "/form": lambda calls, _: page.form(calls.rules, calls.shadow),
            "/openapi.json": lambda calls, _: openapi(calls.rules, calls.shadow, bool(self._token)),
        }
        for method, routes in (("POST", posts), ("GET", gets)):
            for path, answer in routes.items():
                app.add_route(path, self._endpoint(path, answer), [method])
        app.add_route("/metrics", self._show_metrics)
        app.add_route("/healthz", self._health)
        app.add_route("/", self._page)
        app.add_exception_handler(HTTPException, self._refusal)
        return app

    def _endpoint(self, route: str, answer: Callable[[Calls, object], Json]) -> Endpoint:
        def work(calls: Calls, body: bytes | None) -> bytes:
            return _encoded(answer(calls, None if body is None else read_body(body)))

        async def endpoint(request: Request) -> Response:
            started, (calls, sha256) = time.perf_counter(), self._current
            try:
                self._authorise(request)
                with self._requests.reserved() as run:
                    body = await _body(request) if request.method == "POST" else None
                    reply = _reply(await run(work, calls, body), sha256)
            except Exception as error:
                reply = _failure(error, sha256)
            self._metrics.add_request(route, reply.status_code, time.perf_counter() - started)
            return reply

        return endpoint

    def _authorise(self, request: Request) -> None:
        if self._token is not None:
            scheme, _, offered = request.headers.get("authorization", "").partition(" ")
            is_right = hmac.compare_digest(offered.strip().encode("latin-1"), self._token)
            if not (is_right and scheme.lower() == "bearer"):
                message = "this needs the service's token, as `Authorization: Bearer TOKEN`"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    async def _show_metrics(self, request: Request) -> Response:
        self._authorise(request)
        with self._scrapes.reserved() as run:
            text = await run(self._metrics.text)
        return _reply(text, self._current[1], CONTENT_TYPE_PLAIN_0_0_4)

    async def _health(self, request: Request) -> Response:
        _, sha256 = self._current
        return _reply(_encoded({"status": "ok", "sha256": sha256}), sha256)

    async def _page(self, request: Request) -> Response:
        """It holds nothing of the rules, since a browser sends no token when it opens a page."""
        text, policy = page.html()
        return _reply(text, self._current[1], "text/html", {"Content-Security-Policy": policy})

    async def _refusal(self, request: Request, error: Exception) -> Response:
        return _failure(error, self._current[1])


async def _body(request: Request) -> bytes:
    declared, body = request.headers.get("content-length", ""), bytearray()
    if not (declared.isdigit() and int(declared) > MAX_BYTES):
        try:
            async with asyncio.timeout(_SECONDS_TO_SEND):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MAX_BYTES:
                        break
                else:
                    return bytes(body)
        except (TimeoutError, ClientDisconnect):
            message = f"the request did not arrive whole within {_SECONDS_TO_SEND:g} seconds"
            raise HTTPException(408, message, {"Connection": "close"}) from None
    raise RequestTooLarge(f"the request is past the limit of {MAX_BYTES:,} bytes")


def _failure(error: Exception, sha256: str) -> Response:
    message, headers = str(error), None
    match error:
        case HTTPException():
            code, message, headers = error.status_code, error.detail, error.headers
        case RequestTooLarge():
            code = 413
        case DataError() | UnsupportedError():
            code = 422
        case _:
            log.error("a request met a fault in reqlang", exc_info=error)
            code, message = 500, "a fault in reqlang, which is worth reporting; see the log"
    return _reply(_encoded({"message": message}), sha256, headers=headers, code=code)


def _encoded(reply: Json) -> bytes:
    return json.dumps(reply, allow_nan=False).encode()


def _reply(
    body: bytes,
    sha256: str,
    media_type: str = "application/json",
    headers: Mapping[str, str] | None = None,
    code: int = 200,
) -> Response:
    usual = {HASH_HEADER: sha256, "X-Content-Type-Options": "nosniff"}
    return Response(body, code, {**usual, **(headers or {})}, media_type)
