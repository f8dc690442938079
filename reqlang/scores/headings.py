"""Tells which label each column of scores is for, from `labels=` or from the headings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from reqlang.data.foreign import untensor
from reqlang.data.labels import LabelSpace
from reqlang.data.tabular import is_keyed, open_eager
from reqlang.data.values import BadValue, folded, items_of
from reqlang.errors import DataError, warn
from reqlang.wording import given, listed, named


def headings_of(scores: Any) -> list[Any] | None:
    """A frame's headings, or the names in a row of pandas, of NumPy or of a database."""
    if (view := open_eager(scores)) is not None:
        return list(view.headings)
    if isinstance(scores, np.void):
        return list(scores.dtype.names or ())
    if isinstance(scores, tuple) and hasattr(scores, "_fields"):
        # A name that is no identifier is replaced by its position.
        return None if any(name[0] == "_" for name in scores._fields) else list(scores._fields)
    return list(scores.keys()) if is_keyed(scores) and not isinstance(scores, Mapping) else None


def positions_of(space: LabelSpace, labels: object, what: str) -> list[int]:
    """The declared position of each of some distinct labels."""
    items = items_of(untensor(labels), ordered=True)
    if items is None:
        raise DataError(f"`labels` must list the labels of the columns, got {given(labels)}")
    positions: dict[int, None] = {}
    for label in items:
        try:
            value = space.read(label)
        except BadValue as error:
            raise DataError(
                f"`{what}` has a label that {named(space.name)} lacks: {error}"
            ) from None
        if value is None or value - space.first in positions:
            problem = "a missing label" if value is None else f"the label {given(label)} twice"
            raise DataError(f"`{what}` has {problem}")
        positions[value - space.first] = None
    return list(positions)


def listed_labels(labels: Any) -> Any:
    """`labels=` with a list for each iterator, and for each mapping such as an `id2label`."""
    if not isinstance(labels, Mapping):
        return list(labels) if hasattr(labels, "__next__") else labels
    by_column = {str(key): label for key, label in labels.items()}
    columns = list(map(str, range(len(labels))))
    if columns and by_column.keys() == set(columns):
        return [by_column[column] for column in columns]
    return {name: listed_labels(own) for name, own in labels.items()}


def column_positions(
    space: LabelSpace, headings: Sequence[Any] | None, labels: object, what: str
) -> list[int] | None:
    """The declared position of each column's label, or `None` if they are in declared order."""
    if labels is None:
        meant = None if headings is None else labels_of(headings, space.members, what)
        if meant is None and headings is not None and len(headings) == space.size:
            _warn_of_misplaced(headings, space.members, what)
        return None if meant is None else positions_of(space, meant, what)
    positions = positions_of(space, labels, "labels")
    if headings is not None and all(isinstance(heading, str) for heading in headings):
        stated = [space.members[position] for position in positions]
        if set(headings) == set(stated) and list(headings) != stated:
            raise DataError(f"`labels` is in another order than the headings of `{what}`")
        if match(headings, stated) not in (None, stated) and space.type.textual:
            warn(f"`labels` is in another order than the headings of `{what}`, and overrides them")
    return positions


def _warn_of_misplaced(headings: Sequence[Any], members: Sequence[Any], what: str) -> None:
    for heading, meant, member in zip(
        headings, _mentioned(headings, members), members, strict=True
    ):
        if meant not in (None, member):
            warn(
                f"not every heading of `{what}` names a label, so its columns count by position, "
                f"and {given(heading)} is taken for {given(member)}"
            )
            return


def labels_of(headings: Sequence[Any], members: Sequence[Any], what: str) -> list[Any] | None:
    """The member that each heading names, or `None` if the columns count by position."""
    if (matched := match(headings, members)) is not None:
        return matched
    by_text = {_text(member): member for member in members}
    texts = [heading for heading in headings if isinstance(heading, str)]
    unknown = [heading for heading in texts if _text(heading) not in by_text]
    if not unknown and len(texts) == len(headings):
        return [by_text[_text(heading)] for heading in headings] or None
    if len(unknown) < len(texts):
        others = unknown or [heading for heading in headings if not isinstance(heading, str)]
        raise DataError(
            f"`{what}` has headings that are labels, and {listed(map(given, others))} "
            "that are not; rename or drop those, or pass `labels=`"
        )
    return None


def names_false(heading: object) -> bool:
    """Whether the heading of a bool's only column says that it scores `false`."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", str(heading))}
    return "false" in words and "true" not in words


def match(headings: Sequence[Any], members: Sequence[Any]) -> list[Any] | None:
    """The members in the headings' order, if each heading is one of them inside a shared pattern.

    So `p_a`, `a_prob` and `P(a)` name `a`. So does `A`, unless the case tells members apart.
    Without a shared pattern, each heading must hold another member as a word.
    """
    if len(headings) != len(members):
        return None
    for spell in (_text, lambda label: folded(str(label)).replace("-", "_")):
        by_text = {spell(member): member for member in members}
        texts = list(map(spell, headings))
        if len(by_text) < len(members):
            continue
        # What the members themselves share is no part of the pattern.
        start = _shared_start(texts) - _shared_start(by_text)
        end = _shared_start(map(reversed, texts)) - _shared_start(map(reversed, by_text))
        cores = [text[max(start, 0) : len(text) - max(end, 0)] for text in texts]
        if set(cores) == by_text.keys():
            return [by_text[core] for core in cores]
    mentioned = _mentioned(headings, members)
    return mentioned if len(set(mentioned) - {None}) == len(members) else None


def _mentioned(headings: Sequence[Any], members: Sequence[Any]) -> list[Any]:
    """For each heading the one longest member among its words, or `None`. Numbers never count."""
    by_words = {_words(member): member for member in members if isinstance(member, str)}
    if len(by_words) < len(members):
        return [None] * len(headings)
    by_words = {_words(_spaced(member)): member for member in members} | by_words
    sizes = sorted(set(map(len, by_words)) - {0}, reverse=True)

    def mentioned(words: tuple[str, ...]) -> Any:
        for size in sizes:
            runs = {words[at : at + size] for at in range(len(words) - size + 1)}
            if found := [run for run in runs if run in by_words and not "".join(run).isdigit()]:
                return by_words[found[0]] if len(found) == 1 else None
        return None

    return [mentioned(_words(_spaced(each))) or mentioned(_words(each)) for each in headings]


def _spaced(text: object) -> str:
    """`probNoRisk` is three words."""
    return re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", str(text))


def _words(text: object) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", folded(str(text))))


def _shared_start(texts: Iterable[Iterable[str]]) -> int:
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))))


def _text(label: object) -> str:
    text = str(label)
    for truth in ("True", "False"):
        if text.endswith(truth):
            return text.removesuffix(truth) + truth.lower()
    return text
