"""Text with a long run of accents out of order, which Python's own NFC sorts in quadratic time."""

import unicodedata

import pytest

import reqlang
from reqlang.data.values import composed

ACUTE, BELOW = "\u0301", "\u0316"


@pytest.mark.parametrize("pairs", [1, 499, 500, 2000])
def test_text_and_names_are_in_pythons_nfc_at_any_length(pairs):
    text = "a" + (ACUTE + BELOW) * pairs
    expected = unicodedata.normalize("NFC", text)
    assert composed(text) == expected
    assert reqlang.loads("input a, b: text  rule same: a == b").check({"a": text, "b": expected})


def test_a_megabyte_of_accents_is_read_and_kept():
    pairs = 250_000  # Python's sort would take minutes, which Ctrl-C cannot end.
    text = "a" + (ACUTE + BELOW) * pairs
    rules = reqlang.loads("input wanted: text  output t: text  rule same: t == wanted")
    wanted = "\u00e1" + BELOW * pairs + ACUTE * (pairs - 1)
    assert rules.verify({"wanted": wanted}, text).y == text
