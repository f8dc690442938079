"""Data in the wrong form is named, and does not pass for data that breaks the rules."""

import pytest
import torch
from torch.utils.data import default_collate

import reqlang
from reqlang.errors import DataError
from reqlang.learn import select
from reqlang.torch import VerifiedHead


@pytest.mark.parametrize(("kind", "row"), [("real", [5.0, 4.0]), ("{a, b}", ["a", "b"])])
@pytest.mark.parametrize("size", [2, 3])
def test_transposed_lists_are_refused(kind, row, size):
    head = VerifiedHead(reqlang.loads(f"input v: seq of {kind}  output y: {{z, m}}"))
    logits = torch.zeros(size, 2)
    with pytest.raises(DataError, match="default_collate"):
        head.predict(logits, default_collate([{"v": row}] * size))
    assert list(head.predict(logits, {"v": [row] * size})) == ["z"] * size


@pytest.mark.parametrize(("kind", "Y"), [("{z, m}", ["z", "m"]), ("set of {z, m}", [{"z"}] * 2)])
def test_a_mistyped_input_is_named(kind, Y):
    head = VerifiedHead(reqlang.loads(f"input k: {{p, q}}  output y: {kind}"))
    with pytest.warns(UserWarning, match="k. is invalid in every row"):
        head.loss(torch.zeros(2, 2), {"k": [0, 1]}, Y)
    with pytest.warns(UserWarning, match="k. is invalid in every row"):
        head(torch.zeros(2, 2), {"k": ["P", "Q"]})


def test_codes_for_labels_select_nothing():
    rules = reqlang.loads("input a: int  output y: {z, m}")
    with pytest.warns(UserWarning, match="every row"), pytest.raises(DataError, match="nothing"):
        select(rules, [lambda X: ["z", "z"]], {"a": [1, 2]}, [0, 1])
