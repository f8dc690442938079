"""The head against a sum over every output, each checked by `check`."""

import itertools
import random

import numpy as np
import pytest
import torch

import reqlang
from reqlang.core.marginals import marginals
from reqlang.scores.reading import ScoreArguments
from reqlang.torch import VerifiedHead

TAGS = ["O", "B", "I"]
WIDE = [f"w{k}" for k in range(40)]
INPUTS = "input n: int in 0..4  input flag: optional bool\n"
# Each output is (kind, members). The rules use evidence, parameters, free choices and classes.
CASES = {
    "label": (
        "output y: {a, b, c, d} rule r: n > 1 implies y != a rule s: flag implies y in {a, c}",
        {"y": ("label", list("abcd"))},
    ),
    "number": ("output y: int in 2..5 rule r: y > n + 1", {"y": ("label", [2, 3, 4, 5])}),
    "bool": ("output y: bool rule r: y implies n > 1", {"y": ("bool", [False, True])}),
    "set": (
        """output y: set of {a, b, c, d, e, f}
        rule r: a in y implies d in y
        rule s: flag implies count(b in y, d in y, e in y) == 1
        rule t: n == 4 implies a in y and d not in y""",
        {"y": ("set", list("abcdef"))},
    ),
    "counted set": (
        "output y: set of {a, b, c, d} rule r: len(y) == n",
        {"y": ("set", list("abcd"))},
    ),
    "sequence": (
        """output y: seq of {O, B, I}
        rule r: forall i in indices(y): y[i] == I implies y[i - 1] in {B, I}
        rule s: count(t == B for t in y) <= n
        rule t: flag implies y[0] == y[3]""",
        {"y": ("seq", TAGS)},
    ),
    "several": (
        f"""output p: bool output q: {{{", ".join(WIDE)}}} output s: set of {{a, b}} output t: bool
        rule r: p iff q in {{w1, w7, w30}}
        rule u: a in s implies p or n == 0""",
        {
            "p": ("bool", [False, True]),
            "q": ("label", WIDE),
            "s": ("set", ["a", "b"]),
            "t": ("bool", [False, True]),
        },
    ),
}


def options(kind, members, logits, links):
    """Each value of one output in one row, with its score."""
    if kind == "label":
        return list(zip(members, logits, strict=True))
    if kind == "bool":
        return [(False, 0 * logits), (True, logits)]
    if kind == "set":
        return [
            (frozenset(itertools.compress(members, bits)), logits[torch.tensor(bits)].sum())
            for bits in itertools.product([False, True], repeat=len(members))
        ]
    return [
        (
            [members[k] for k in path],
            logits[range(len(path)), path].sum() + links[path[:-1], path[1:]].sum(),
        )
        for path in map(list, itertools.product(range(len(members)), repeat=len(logits)))
    ]


class Batch:
    def __init__(self, case, seed, rows=7):
        text, self.outputs = CASES[case]
        self.rules = reqlang.loads(INPUTS + text)
        self.head, self.chance = VerifiedHead(self.rules), random.Random(seed)
        torch.manual_seed(seed)
        self.X = [
            {"n": self.chance.randrange(5), "flag": self.chance.choice([True, False, None])}
            for _ in range(rows)
        ]
        self.X[-1]["n"] = 9
        self.logits, self.extra, self.links = {}, {}, None
        for name, (kind, members) in self.outputs.items():
            shape = {"bool": (), "seq": (4, len(members))}.get(kind, (len(members),))
            self.logits[name] = torch.randn(rows, *shape, dtype=torch.double, requires_grad=True)
            if kind == "seq":
                self.links = torch.randn(3, 3, dtype=torch.double, requires_grad=True)
                lengths = [0, *(self.chance.randrange(1, 5) for _ in range(rows - 1))]
                self.extra = {"lengths": lengths, "transitions": self.links}
        self.leaves = [*self.logits.values(), *([] if self.links is None else [self.links])]
        self.everything = [list(self.scored(row)) for row in range(rows)]
        self.feasible = [
            [(y, score) for y, score in pairs if self.rules.check(x, y)]
            for x, pairs in zip(self.X, self.everything, strict=True)
        ]
        self.truth = [
            self.chance.choice(good if good and row % 4 else self.everything[row])
            for row, good in enumerate(self.feasible)
        ]
        self.Y = {name: [y[name] for y, _ in self.truth] for name in self.outputs}

    def scored(self, row):
        each = []
        for name, (kind, members) in self.outputs.items():
            own = self.logits[name][row]
            own = own[: self.extra["lengths"][row]] if kind == "seq" else own
            each.append(options(kind, members, own, self.links))
        for parts in itertools.product(*each):
            values, scores = zip(*parts, strict=True)
            yield dict(zip(self.outputs, values, strict=True)), sum(scores)

    def log_total(self, row):
        return torch.stack([score for _, score in self.feasible[row]]).logsumexp(0)


@pytest.fixture(params=itertools.product(CASES, range(2)), ids=str, scope="module")
def batch(request):
    return Batch(*request.param)


def gradients(value, leaves):
    return torch.autograd.grad(value, leaves, retain_graph=True, materialize_grads=True)


def test_the_loss_and_its_gradient_are_those_of_the_sum_over_feasible_outputs(batch):
    terms = [
        batch.log_total(row) - score
        for row, (y, score) in enumerate(batch.truth)
        if batch.rules.check(batch.X[row], y)
    ]
    expected = torch.stack(terms).mean()
    loss = batch.head.loss(batch.logits, batch.X, batch.Y, **batch.extra)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(gradients(loss, batch.leaves), gradients(expected, batch.leaves))


def test_the_marginals_are_the_gradient_of_that_sum(batch):
    total = sum(batch.log_total(row) for row, good in enumerate(batch.feasible) if good)
    expected = dict(zip(batch.logits, gradients(total, list(batch.logits.values())), strict=True))
    with torch.inference_mode():
        torch.testing.assert_close(batch.head(batch.logits, batch.X, **batch.extra), expected)
    if batch.rules.constraint.labels is None:
        offer = ScoreArguments(batch.logits, "scores", **batch.extra)
        found = marginals(batch.rules.problem, batch.X, offer)
        for table, (name, (kind, _)) in zip(found, batch.outputs.items(), strict=True):
            own = table[:, 1] if kind == "bool" else table
            wanted = expected[name][:, : own.shape[1]] if kind == "seq" else expected[name]
            np.testing.assert_allclose(own, wanted, atol=1e-12)


def test_the_prediction_is_the_best_feasible_output(batch):
    found = batch.head.predict(batch.logits, batch.X, on_reject="mark", **batch.extra)
    for name, (kind, members) in batch.outputs.items():
        column = found[name] if len(batch.outputs) > 1 else found
        for value, good in zip(column, batch.feasible, strict=True):
            best = max(good, key=lambda pair: pair[1])[0][name] if good else None
            if kind == "set":
                assert set(itertools.compress(members, value)) == (best or set())
            else:
                assert value == best


@pytest.mark.parametrize("case", ["label", "set", "sequence"])
def test_gradcheck(case):
    batch = Batch(case, 3, rows=4)

    def call(method, *more):
        def function(logits, *links):
            extra = batch.extra | dict(zip(["transitions"], links, strict=False))
            return method(logits, batch.X, *more, **extra)

        return function

    loss = call(batch.head.loss, batch.Y["y"])
    assert torch.autograd.gradcheck(loss, batch.leaves)
    assert torch.autograd.gradgradcheck(loss, batch.leaves, fast_mode=True)
    assert torch.autograd.gradcheck(call(batch.head.marginals), batch.leaves, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("size", [1e4, float("inf")])
def test_huge_logits_and_half_precision_stay_finite(batch, dtype, size):
    logits = {
        name: (table.detach().sign() * size).to(dtype).requires_grad_()
        for name, table in batch.logits.items()
    }
    loss = batch.head.loss(logits, batch.X, batch.Y, **batch.extra)
    assert loss.dtype == torch.float32
    assert 0 <= loss.item() + 1e-5 < float("inf")
    assert all(grad.abs().max() <= 1 for grad in gradients(loss, list(logits.values())))
    for shares in batch.head.marginals(logits, batch.X, **batch.extra).values():
        assert ((shares >= 0) & (shares <= 1.0001)).all()


def test_every_tensor_is_made_on_the_device_of_the_logits(batch):
    # Meta tensors hold no numbers, but like CUDA's they refuse to mix with the CPU's.
    logits = {
        name: table.detach().to("meta").requires_grad_() for name, table in batch.logits.items()
    }
    loss = batch.head.loss(logits, batch.X, batch.Y, **batch.extra)
    made = [loss, *batch.head.marginals(logits, batch.X, **batch.extra).values()]
    made += gradients(loss, list(logits.values()))
    assert {tensor.device.type for tensor in made} == {"meta"}
