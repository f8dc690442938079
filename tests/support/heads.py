"""A head for each kind of output, with a batch that is held in tensors."""

from typing import Any, NamedTuple

import torch

import reqlang
from reqlang.torch import VerifiedHead

_IN_ORDER = "forall i in indices(y): n > 0 and y[i] == c implies i > 0 and y[i - 1] != a"
_OUTPUTS = {
    "label": ("y: {a, b, c}  rule r: n > 0 implies y != a", (3,), [0, 2, 0]),
    "bool": ("y: bool  rule r: n > 0 implies y", (), [False, True, False]),
    "set": (
        "y: set of {a, b, c}  rule r: n > 0 and a in y implies b in y",
        (3,),
        [[1, 0, 0], [1, 1, 0], [1, 0, 1]],
    ),
    "bools": ("a, b: bool  rule r: n > 0 and a implies b", (2,), [[1, 0], [1, 1], [1, 0]]),
    "sequence": (
        f"y: seq of {{a, b, c}}  rule r: {_IN_ORDER}",
        (4, 3),
        [[2, -100, 0, -100], [1, 2, 0, 1], [2, 0, -100, -100]],
    ),
}
KINDS = list(_OUTPUTS)


class Case(NamedTuple):
    head: VerifiedHead
    logits: torch.Tensor
    X: dict[str, torch.Tensor]
    Y: torch.Tensor  # The last row breaks the rule.
    options: dict[str, Any]

    def loss(self, logits):
        return self.head.loss(logits, self.X, self.Y, **self.options)

    def marginals(self, logits):
        return self.head(logits, self.X, **self.options)

    def predict(self, logits):
        return self.head.predict(logits, self.X, **self.options)


def case(kind, device="cpu"):
    text, shape, truth = _OUTPUTS[kind]
    seeded = torch.Generator().manual_seed(0)
    logits = torch.randn(3, *shape, generator=seeded, dtype=torch.float64).to(device)
    X, Y = {"n": torch.tensor([0, 1, 1], device=device)}, torch.tensor(truth, device=device)
    options = {}
    if kind == "sequence":
        links = torch.randn(3, 3, generator=seeded, dtype=torch.float64)
        options = {"mask": Y != -100, "transitions": links.to(device)}
    return Case(VerifiedHead(reqlang.loads(f"input n: int  output {text}")), logits, X, Y, options)


def with_gradient(function, logits):
    """Its value, and the gradient of that value's squares."""
    logits = logits.clone().requires_grad_()
    value = function(logits)
    return value.detach(), torch.autograd.grad(value.square().sum(), logits)[0]
