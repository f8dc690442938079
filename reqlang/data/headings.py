"""Tells which label each column of scores is for, where a frame or a pandas row has headings."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from reqlang.data.foreign import is_a
from reqlang.errors import DataError
from reqlang.wording import given, listed


def headings_of(scores: Any) -> list[Any] | None:
    if is_a(scores, "pandas", "DataFrame") or is_a(scores, "polars", "DataFrame"):
        return list(scores.columns)
    if is_a(scores, "pandas", "Series"):
        return list(scores.index)
    return list(scores.column_names) if is_a(scores, "pyarrow", "Table") else None


def labels_of(headings: Sequence[Any], members: Sequence[Any], what: str) -> list[Any] | None:
    """The member that each heading names, after any prefix that all share.

    `None` if they name no members, so that the columns count by position.
    """
    by_text = {_text(member): member for member in members}
    texts = list(map(_text, headings))
    if len(texts) == len(members):
        shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
        for skipped in range(len(list(shared)) + 1):
            if {text[skipped:] for text in texts} == by_text.keys():
                return [by_text[text[skipped:]] for text in texts]
    worded = [heading for heading in headings if isinstance(heading, str)]
    strangers = [heading for heading in worded if _text(heading) not in by_text]
    if 0 < len(strangers) < len(worded):
        raise DataError(
            f"`{what}` has headings that are labels, and {listed(map(given, strangers))} "
            "that are not; rename or drop those, or pass `labels=`"
        )
    return [by_text[text] for text in texts] if worded and not strangers else None


def _text(label: object) -> str:
    text = str(label)
    for truth in ("True", "False"):
        if text.endswith(truth):
            return text.removesuffix(truth) + truth.lower()
    return text
