"""A request's JSON becomes a call of the verifier, and its result becomes the reply."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from reqlang.core import arguments
from reqlang.core.results import Result
from reqlang.data.json_output import MAX_EXACT, as_json
from reqlang.data.json_text import (
    HALF_A_CHARACTER,
    BadJson,
    FarExponents,
    has_half_a_character,
    parsed,
)
from reqlang.errors import DataError
from reqlang.scores.factors import limit_positions
from reqlang.serve.metrics import Metrics
from reqlang.verifier import Verifier
from reqlang.wording import counted, given, named, suggestion

Json: TypeAlias = dict[str, Any]

MAX_BYTES = 4_000_000
MAX_ROWS = 1000
MAX_UNSTATED = 1000  # The positions that `factors` alone can ask for.

PAIR = ("x", "y")
ANSWER = (*PAIR, "scores", "probs", "factors", "candidates", "fallback")
OPTIONS = ("labels", "transitions", "discounts", "score_column", "strategy", "timeout")
_TOGETHER = (*PAIR, "scores", "probs")  # What `verify_batch` takes for each row.


class RequestTooLarge(DataError):
    """A request is past a limit on its size."""


def read_body(body: bytes) -> object:
    try:
        text = body.decode("utf-8-sig")
        value = parsed(text)
    except UnicodeDecodeError as error:
        raise DataError(f"the request is not UTF-8, at byte {error.start:,}") from None
    except FarExponents as error:
        raise RequestTooLarge(str(error)) from None
    except BadJson as error:
        place = f" at {named(error.below.removeprefix('.'))}" if error.below else ""
        raise DataError(f"the request cannot be read{place}: {error}") from None
    if has_half_a_character(text, value):
        raise DataError(f"the request cannot be read: {HALF_A_CHARACTER}")
    return value


def with_keys(request: object, known: Collection[str]) -> Json:
    """The request without its nulls. A key that is not known would otherwise be lost in silence."""
    if not isinstance(request, dict):
        raise DataError(f"expected a JSON object, got {given(request)}")
    for key in request:
        if key not in known:
            hint = suggestion(key, known, "the keys are", most=len(known))
            raise DataError(f"there is no key {named(key)}; {hint}")
    if not isinstance(request.get("x"), dict | None):
        raise DataError(f"`x` is an object of the inputs by name, got {given(request['x'])}")
    return {key: value for key, value in request.items() if value is not None}


@dataclass(frozen=True)
class Calls:
    """Answers requests under one set of rules. A reload makes a new one, so none mixes two."""

    rules: Verifier
    metrics: Metrics
    shadow: bool

    def check(self, request: object) -> Json:
        pair = with_keys(request, PAIR)
        before, _ = self.rules.queries.of_this_thread()
        check = self.rules.check(pair.get("x"), pair.get("y"))
        self.metrics.add_check(check, self.rules.queries.of_this_thread()[0] - before)
        return check.to_dict()

    def verify(self, request: object) -> Json:
        asked = with_keys(request, ANSWER + OPTIONS)
        return self._reply(asked, self._verify(asked))

    def verify_batch(self, request: object) -> Json:
        options = with_keys(request, ("rows", *OPTIONS))
        if not isinstance(rows := options.pop("rows", None), list):
            raise DataError(f"`rows` is a list of requests, got {given(rows)}")
        if len(rows) > MAX_ROWS:
            raise RequestTooLarge(
                f"the batch has {counted(len(rows), 'row')}; the limit is {MAX_ROWS:,}"
            )
        together = bool(self.rules.problem.dataset_rules)
        asked, results = [], []
        for at, row in enumerate(rows):
            try:
                asked.append(with_keys(row, _TOGETHER if together else ANSWER + OPTIONS))
                results += [] if together else [self._verify(options | asked[-1])]
            except DataError as error:
                raise DataError(f"row {at}: {error}") from None
        if together and asked:
            results = self._verify_together(asked, options)
        return {"results": list(map(self._reply, asked, results))}

    def _verify(self, asked: Json) -> Result:
        if "factors" in asked:
            # One far position must not ask for a longer sequence than the request could spell out.
            most = max(MAX_UNSTATED, len(str(asked)))
            limit_positions(self.rules.constraint.declared_outputs, asked["factors"], most)
        return self.rules.verify(**self._within_timeout({"x": None} | asked), on_reject="mark")

    def _verify_together(self, asked: list[Json], options: Json) -> list[Result]:
        columns = {
            key: [row.get(key) for row in asked]
            for key in ("y", "scores", "probs")
            if any(key in row for row in asked)
        }
        return list(
            self.rules.verify_batch(
                [row.get("x", {}) for row in asked],
                columns.pop("y", None),
                **self._within_timeout(columns | options),
                on_reject="mark",
            )
        )

    def _within_timeout(self, asked: Json) -> Json:
        """A request can lower the timeout, but not raise it."""
        if "timeout" in asked:
            wanted, most = arguments.seconds(asked["timeout"]), self.rules.problem.timeout
            if wanted is None or (most is not None and wanted >= most):
                del asked["timeout"]
        return asked

    def _reply(self, asked: Mapping[str, Any], result: Result) -> Json:
        self.metrics.add_result(result)
        reply = result.to_dict()
        if not self.shadow:
            return reply
        own = [asked["y"]] if "y" in asked else asked.get("candidates") or [result.proposed]
        return {
            "y": as_json(own[0], MAX_EXACT),
            "status": "shadow",
            "ok": result.status == "kept",
            "would": reply,
        }
