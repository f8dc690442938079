"""The name that was most likely meant by a misspelt one."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable
from itertools import islice

from reqlang_grammar.diagnostics import as_code

LETTERS_COMPARED = 200  # At the start of each name.
_MOST_CHOICES = 2000


def nearest(
    word: str, choices: Iterable[object], likeness: float = 0.6, most: int | None = _MOST_CHOICES
) -> str | None:
    """The text among the first `most` choices that is closest to the word, if any is close."""
    texts = (choice for choice in islice(choices, most) if isinstance(choice, str))
    folded = {text.casefold()[:LETTERS_COMPARED]: text for text in texts}
    sought = word.strip().casefold()[:LETTERS_COMPARED]
    close = difflib.get_close_matches(sought, folded, 1, likeness)
    return folded[close[0]] if close else None


def did_you_mean(
    word: str,
    choices: Iterable[object],
    show: Callable[[str], str] = as_code,
    likeness: float = 0.6,
    most: int | None = _MOST_CHOICES,
) -> str | None:
    """The question that offers the `nearest` choice, which `show` puts in quotes."""
    meant = nearest(word, choices, likeness, most)
    return None if meant is None else f"did you mean {show(meant)}?"
