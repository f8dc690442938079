"""`Projection` against SciPy's least squares, and its gradient against finite differences."""

import pickle

import numpy as np
import pytest
import torch
from scipy.optimize import nnls

import reqlang
from reqlang.torch import Projection

SHARES = (
    "input total: real  input w: seq[3] of real  output s: seq[3] of real in 0..  output t: real\n"
)
X = {"total": [1.0, 2.5, 4.0, 0.3] * 2, "w": [[1, 2, 3], [5, 1, 0.5]] * 4}
FILES = {
    "unweighted": "rule r: sum(s) == total and t >= s[0] + 0.5 * s[1]",
    "weighted": "rule r: sum(s) == t  repair s by squared weight w[i] for i  repair t by squared",
    "fixed": "rule r: sum(s) >= t + 1  repair s by squared weight w[i] for i",
    "cases": "rule r: abs(t - s[0]) >= 1 and (s[1] <= 0.1 or s[1] + s[2] >= total)",
}


def start(device="cpu"):
    y = torch.randn(8, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return y.to(device).requires_grad_()


@pytest.mark.parametrize("name", FILES)
def test_it_is_exactly_feasible_and_passes_gradcheck(name):
    rules = reqlang.loads(SHARES + FILES[name])
    layer = pickle.loads(pickle.dumps(Projection(rules)))
    best = layer(start(), X).detach().numpy()
    assert rules.check_batch(X, {"s": best[:, :3], "t": best[:, 3]}).all()
    assert torch.autograd.gradcheck(lambda y: layer(y, X), start())
    assert pickle.loads(pickle.dumps(layer))(start().float(), X).dtype == torch.float32


def test_it_is_the_weighted_least_squares():
    best = Projection(reqlang.loads(SHARES + FILES["weighted"]))(start(), X).detach().numpy()
    sums = np.vstack([np.eye(3), np.ones(3)])
    for found, y, w in zip(best, start().detach().numpy(), X["w"], strict=True):
        scale = np.sqrt([*w, 1])
        assert found == pytest.approx(sums @ nnls(sums * scale[:, None], y * scale)[0], abs=1e-9)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_same_on_its_own_device():
    layer, found = Projection(reqlang.loads(SHARES + FILES["weighted"])), []
    for y in (start(), start("cuda")):
        best = layer(y, {name: torch.tensor(own, device=y.device) for name, own in X.items()})
        (best**3).sum().backward()
        assert best.device == y.grad.device == y.device
        found.append(torch.cat([best, y.grad]).cpu())
    torch.testing.assert_close(*found)


def test_a_row_with_no_answer_is_rejected():
    layer = Projection(reqlang.loads(SHARES + FILES["unweighted"]))
    with pytest.raises(reqlang.Rejected, match="row 7 was rejected"):
        layer(start(), X | {"total": [1] * 7 + [-1]})
    with pytest.raises(reqlang.DataError, match="3 columns: expected 4"):
        layer(start()[:, :3], X)
    with pytest.raises(reqlang.DataError, match="row 0 of `y` is not finite"):
        layer(start() / 0, X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("output a: real  output n: int", "`n` is int"),
        ("output a, b: real  repair a", "`a` is repaired by absolute"),
        ("output a, b: real  rule r: a * b >= 1", "needs linear rules"),
    ],
)
def test_other_rules_are_refused(text, message):
    with pytest.raises(reqlang.UnsupportedError, match=message):
        Projection(reqlang.loads(text))(torch.full((1, 2), 2.0))
