"""Tags as a tokenizer's batches hold them, checked by listing every sequence."""

from itertools import product

import pytest
import torch

import reqlang
from reqlang.torch import VerifiedHead

RULE = "rule r: forall i in indices(y): y[i] == I implies y[i - 1] != O and i > 0"
HEAD = VerifiedHead(reqlang.loads(f"output y: seq of {{O, B, I}}  {RULE}"))
# Special tokens, subwords, padding on either side, and a row with no words.
LABELS = torch.tensor(
    [
        [-100, 1, -100, 2, 0, -100],
        [-100, 0, 1, -100, -100, -100],
        [-100, -100, -100, 1, -100, 2],
        [-100, -100, -100, -100, -100, -100],
    ]
)
ATTENTION = torch.tensor([[1] * 6, [1, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [1, 1, 0, 0, 0, 0]])
WORDS = LABELS != -100
SEEDED = torch.Generator().manual_seed(0)
LOGITS = torch.randn(4, 6, 3, generator=SEEDED, dtype=torch.float64).requires_grad_()
LINKS = torch.randn(3, 3, generator=SEEDED, dtype=torch.float64)


def scores(row):
    """Those of each feasible tagging of the row's words."""
    words = LOGITS[row, WORDS[row]]
    return {
        y: words[range(len(y)), y].sum() + LINKS[y[:-1], y[1:]].sum()
        for y in product(range(3), repeat=len(words))
        if (0, 2) not in zip((0, *y), y, strict=False)
    }


def log_total(row):
    return torch.stack(list(scores(row).values())).logsumexp(0)


@pytest.mark.parametrize(
    ("Y", "options"),
    [
        (LABELS, {}),
        (LABELS.tolist(), {}),
        (LABELS, {"mask": ATTENTION}),
        (LABELS.tolist(), {"mask": ATTENTION.tolist()}),
        (LABELS, {"lengths": [6, 4, 6, 2]}),
        (LABELS.where(ATTENTION == 1, 0), {"mask": ATTENTION}),
        ([["B", "I", "O"], ["O", "B"], ["B", "I"], []], {"mask": WORDS}),
    ],
)
def test_the_loss_is_that_of_the_words_alone(Y, options):
    truth = [tuple(LABELS[row, WORDS[row]].tolist()) for row in range(4)]
    expected = torch.stack([log_total(row) - scores(row)[truth[row]] for row in range(4)])
    found = HEAD.loss(LOGITS, None, Y, transitions=LINKS, reduction="none", **options)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), LOGITS) for it in (found, expected)))


def test_marginals_and_predictions_keep_to_the_mask():
    [expected] = torch.autograd.grad(sum(map(log_total, range(4))), LOGITS)
    logits = LOGITS.where(WORDS[:, :, None], torch.nan)
    torch.testing.assert_close(HEAD(logits, mask=WORDS, transitions=LINKS), expected)
    best = [max(own, key=own.get) for own in map(scores, range(4))]
    found = HEAD.predict(logits, mask=WORDS, transitions=LINKS)
    assert [list(row) for row in found] == [["OBI"[tag] for tag in row] for row in best]


def test_a_sequence_beside_another_output():
    head = VerifiedHead(reqlang.loads(f"output y: seq of {{O, B, I}}  output ok: bool  {RULE}"))
    logits = {"y": LOGITS, "ok": torch.ones(4, dtype=torch.float64)}
    found = head.loss(logits, None, {"y": LABELS, "ok": [True] * 4}, mask=ATTENTION)
    alone = HEAD.loss(LOGITS, None, LABELS)
    torch.testing.assert_close(found, alone - logits["ok"][0].sigmoid().log())
    assert list(map(len, head.predict(logits, mask=WORDS)["y"])) == [3, 2, 2, 0]


def test_minus_100_is_a_tag_where_it_is_declared():
    pairs = VerifiedHead(reqlang.loads("output y: seq of {-100..-99}"))
    loss = pairs.loss(torch.zeros(1, 2, 2), None, [[-100, -99]])
    torch.testing.assert_close(loss, torch.tensor(4.0).log())


@pytest.mark.parametrize("mask", [ATTENTION[:, :5], ATTENTION[0], ATTENTION * 2])
def test_a_mask_that_does_not_fit_is_refused(mask):
    with pytest.raises(reqlang.DataError, match=r"`mask` has the shape .* expected \(4, 6\)"):
        HEAD.loss(LOGITS, None, LABELS, mask=mask)
