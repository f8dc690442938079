"""The true tags of a batch of sentences."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from reqlang.data.columns import Array
from reqlang.data.foreign import plain
from reqlang.errors import DataError
from reqlang.learn.features import nested_lists
from reqlang.learn.tag_rules import check_size, positions
from reqlang.wording import counted, given, listed


def read_tags(tags: object, lengths: Array) -> list[Sequence[Any]]:
    """One tag for each word."""
    rows = nested_lists("tags", tags, "tags")
    if len(rows) != len(lengths):
        sentences = counted(len(lengths), "sentence")
        raise DataError(f"`features` has {sentences}, but `tags` has {len(rows):,}")
    for at, (row, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
        if len(row) != length:
            words = counted(length, "word")
            raise DataError(f"`features[{at}]` has {words}, but `tags[{at}]` has {len(row):,}")
    if not lengths.any():
        raise DataError("`features` has no words")
    return rows


def found_classes(rows: list[Sequence[Any]]) -> list[Any]:
    """The distinct tags, sorted, where no rules declare them."""
    check_kind(rows, next(chain.from_iterable(rows)))
    classes: list[Any] = list(map(plain, set(chain.from_iterable(rows))))
    check_size(len(classes))
    return sorted(classes)


def check_kind(rows: list[Sequence[Any]], example: object) -> None:
    """All tags are strings if `example` is one, and otherwise integers."""
    kind = str if isinstance(example, str) else int
    for row, tags in enumerate(rows):
        for at, tag in enumerate(tags):
            if not isinstance(tag, kind) and not isinstance(plain(tag), kind):
                other = "" if tag is example else f", but another tag is {given(example)}"
                raise DataError(
                    f"`tags[{row}][{at}]` is {given(tag)}{other}; "
                    "tags are all strings or all integers"
                )


def tag_positions(classes: Sequence[Any], rows: list[Sequence[Any]]) -> Array:
    """Of all the words, in one array."""
    with suppress(KeyError, TypeError):
        return positions(classes, list(chain.from_iterable(rows)))
    for row, tags in enumerate(rows):
        for at, tag in enumerate(tags):
            try:
                positions(classes, [plain(tag)])
            except (KeyError, TypeError):
                raise DataError(
                    f"`tags[{row}][{at}]` is {given(tag)}, "
                    f"but the rules declare {listed(map(given, classes))}"
                ) from None
    return positions(classes, list(map(plain, chain.from_iterable(rows))))
