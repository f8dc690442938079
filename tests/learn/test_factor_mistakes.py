"""`factors=` in the wrong form."""

import numpy as np
import pytest

import reqlang

RULES = reqlang.loads("output y: seq of {a, b} rule r: y[0] != y[1]")
FACTOR = (0, 1), np.array([[0, 0], [1, 0]])


def test_the_message_gives_the_right_form():
    with pytest.raises(reqlang.DataError, match="one such pair: put it in a list"):
        RULES.verify(None, factors=FACTOR)
    with pytest.raises(reqlang.DataError, match=r"in row 0 .* one such pair"):
        RULES.verify_batch(None, factors=[FACTOR])
    with pytest.raises(reqlang.DataError, match=r"list\(factors.items"):
        RULES.verify(None, factors=dict([FACTOR]))
    assert RULES.verify(None, factors=iter([FACTOR, (0, [0, 1])])).y == ["b", "a"]
