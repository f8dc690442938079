"""The forms that users' tensors come in, masks, and what the head refuses."""

import copy
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch.nn import functional

import reqlang
from reqlang import DataError
from reqlang.torch import VerifiedHead

LABEL = "input n: int output y: {a, b, c} rule r: n > 0 implies y != a"
SET = "output y: set of {a, b, c} rule r: a in y implies b in y"
TAGS = """output y: seq of {O, B, I}
rule r: forall i in indices(y): y[i] == I implies y[i - 1] != O and i > 0"""
X = {"n": [0, 1, 1, 0]}


def head(text):
    torch.manual_seed(0)
    return VerifiedHead(reqlang.loads(text))


def test_with_no_rules_the_losses_are_those_of_torch():
    logits, truth = torch.randn(6, 3), torch.tensor([0, 2, -100, 1, 1, 0])
    found = head("output y: {a, b, c}").loss(logits, None, truth)
    torch.testing.assert_close(found, functional.cross_entropy(logits, truth))
    flags = torch.randint(2, (6, 3)).float()
    expected = functional.binary_cross_entropy_with_logits(logits, flags, reduction="none").sum(1)
    for text in ("output y: set of {a, b, c}", "output a, b, c: bool"):
        torch.testing.assert_close(head(text).loss(logits, None, flags, reduction="none"), expected)
        torch.testing.assert_close(head(text).marginals(logits), logits.sigmoid())


def test_integer_labels_are_values_and_not_columns():
    logits = torch.randn(2, 3)
    found = head("output y: {1, 2, 5}").loss(logits, None, torch.tensor([5, 1]))
    torch.testing.assert_close(found, functional.cross_entropy(logits, torch.tensor([2, 0])))


def test_a_sample_serves_every_epoch_and_asks_the_oracle_no_more():
    calls = []
    rules = reqlang.from_function(lambda x, y: not calls.append(y) and (x + y) % 3 > 0, range(4))
    xs, truth = list(range(30)), torch.arange(30) // 2 % 4
    sample, verified = rules.sample(xs, truth), VerifiedHead(rules)
    logits = torch.zeros(30, 4, requires_grad=True)
    optimiser = torch.optim.SGD([logits], lr=30)
    for _ in range(20):
        for rows in torch.randperm(30).split(10):
            optimiser.zero_grad()
            verified.loss(logits[rows], Y=truth[rows], mask=sample.mask[rows]).backward()
            optimiser.step()
    found = verified.predict(logits, mask=sample.mask, on_reject="mark")
    assert len(calls) == sample.queries <= sample.bound
    assert found.tolist() == np.where(sample.consistent, truth, None).tolist()
    assert not logits[~sample.consistent].any()
    assert verified.loss(logits, xs, truth) == verified.loss(logits, Y=truth, mask=sample)
    with pytest.raises(reqlang.Rejected, match=r"(?s)row 0 .* mask allows no label"):
        verified.predict(logits, mask=sample.mask)


def test_a_mask_predicts_as_the_verifier_does_even_where_every_logit_is_minus_infinity():
    verified, logits = head(LABEL), torch.randn(4, 3)
    logits[1] = -torch.inf
    mask = torch.tensor(verified.rules.mask(X))
    assert verified.predict(logits, mask=mask).tolist() == verified.predict(logits, X).tolist()
    assert verified.marginals(logits, mask=mask)[1].tolist() == [0, 0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "shape", "inputs", "truth"),
    [
        (LABEL, (1, 3), {"n": [1]}, ["a"]),
        (SET, (1, 3), None, [{"a"}]),
        (TAGS, (1, 2, 3), None, [["I", "O"]]),
        (LABEL, (0, 3), {"n": []}, []),
        (SET, (0, 3), None, torch.zeros(0, 3)),
    ],
)
def test_a_batch_with_no_consistent_row_has_no_loss_and_no_gradient(text, shape, inputs, truth):
    logits = torch.randn(shape, requires_grad=True)
    loss = head(text).loss(logits, inputs, truth)
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


def test_sequences_may_be_padded_or_listed_and_padding_is_never_read():
    verified, logits = head(TAGS), torch.randn(2, 3, 3)
    logits[1, 1:] = torch.nan
    listed, words = [logits[0], logits[1, :1]], [["B", "I", "O"], ["B"]]
    padded = torch.tensor([[1, 2, 0], [1, -100, -100]])
    loss = verified.loss(listed, None, words)
    assert loss == verified.loss(logits, None, words)
    assert loss == verified.loss(logits, None, padded, lengths=torch.tensor([3, 1]))
    shares = verified.marginals(logits, lengths=[3, 1])
    torch.testing.assert_close(verified.marginals(listed), [shares[0], shares[1, :1]])
    assert not shares[1, 1:].any()
    assert verified.predict(listed) == verified.predict(logits, lengths=[3, 1])


def test_a_head_is_copied_pickled_and_trained_after_inference():
    verified, logits = head(SET), torch.randn(2, 3, requires_grad=True)
    with torch.inference_mode():
        expected = verified(logits)
    verified.loss(logits, None, [{"b"}, set()]).backward()
    torch.testing.assert_close(2 * logits.grad, expected - torch.tensor([[0, 1, 0], [0, 0, 0]]))
    for twin in (copy.deepcopy(verified), pickle.loads(pickle.dumps(verified))):
        assert torch.equal(twin(logits), expected)
    assert not verified.state_dict()


@pytest.mark.parametrize("engine", ["sat", "z3", "enumerate"])
def test_a_forced_engine_does_not_change_the_likelihood(engine):
    logits = torch.randn(2, 3)
    assert torch.equal(VerifiedHead(reqlang.loads(SET, engine=engine))(logits), head(SET)(logits))


def test_rules_too_large_for_a_diagram_say_so():
    chance, labels = random.Random(0), [f"m{k}" for k in range(200)]
    rules = "".join(
        f"rule r{k}: {' or '.join(f'{m} in y' for m in chance.sample(labels, 3))}\n"
        for k in range(500)
    )
    loaded = reqlang.loads(f"output y: set of {{{', '.join(labels)}}}\n{rules}", timeout=0.3)
    with pytest.raises(reqlang.UnsupportedError, match="too large for a decision diagram"):
        VerifiedHead(loaded).loss(torch.zeros(1, 200), None, torch.ones(1, 200))


@pytest.mark.parametrize(
    ("text", "logits", "arguments", "message"),
    [
        (LABEL, torch.zeros(4, 2), {"X": X}, r"shape \(4, 2\): expected \(n, 3\)"),
        (LABEL, np.zeros((4, 3)), {"X": X}, "must be a tensor of floats"),
        (LABEL, torch.zeros(4, 3), {"X": X, "Y": ["a"]}, "4 rows, but Y has 1"),
        (LABEL, torch.zeros(4, 3), {"X": X, "Y": [0, 1, 3, 0]}, "row 2 of `Y` is no label"),
        (LABEL, torch.zeros(4, 3), {"X": X, "Y": list("abcd")}, "row 3 of `Y` is no label"),
        (LABEL, torch.zeros(4, 3), {"X": X, "mask": np.ones((4, 3), bool)}, "not both"),
        (LABEL, torch.zeros(4, 3), {"mask": np.ones((4, 3))}, r"expected \(n, 3\) booleans"),
        (LABEL, torch.zeros(4, 3), {"X": X, "lengths": [1]}, "are for a sequence"),
        (SET, torch.zeros(1, 3), {"mask": np.ones((1, 3), bool)}, "for an output of one label"),
        (SET, torch.zeros(1, 3), {"Y": torch.full((1, 3), 0.9)}, "row 0 of `Y` is no value"),
        (SET, torch.zeros(1, 3), {"Y": [{"a"}, {"b"}]}, "1 row, but the data has 2"),
        (SET, torch.zeros(1, 3), {}, "`Y` is needed"),
        (TAGS, torch.zeros(1, 2, 3), {"Y": [["O"]], "lengths": [2]}, "has 1 position, but"),
        (TAGS, torch.zeros(1, 2, 3), {"Y": torch.tensor([[0, -1]])}, "row 0, position 1"),
        (TAGS, torch.zeros(1, 1, 3), {"Y": [[0]], "transitions": torch.zeros(2)}, "expected .3, 3"),
    ],
)
def test_bad_arguments_are_named(text, logits, arguments, message):
    with pytest.raises(DataError, match=message):
        head(text).loss(logits, **arguments)


def test_without_torch_the_error_names_the_install_command():
    code = "import sys; sys.modules['torch'] = None; import reqlang.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "reqlang[torch]"' in done.stderr
