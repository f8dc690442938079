"""`torch.compile` and `torch.func` give what plain calls and autograd give."""

import numpy as np
import pytest
import torch
from torch.autograd import functional
from torch.testing import assert_close

from tests.support.heads import KINDS, case, with_gradient


@pytest.fixture(params=KINDS)
def given(request):
    return case(request.param)


def test_a_compiled_model_may_hold_a_head(given):
    torch.compiler.reset()
    for method in (given.loss, given.marginals):

        def step(logits, method=method):
            return method(logits.tanh() * 2) + 1

        compiled = torch.compile(step, backend="aot_eager")  # This needs no C++ compiler.
        assert_close(with_gradient(compiled, given.logits), with_gradient(step, given.logits))
    head = torch.compile(given.head, backend="aot_eager")
    assert_close(head(given.logits, given.X, **given.options), given.marginals(given.logits))
    predicted = torch.compile(given.predict, backend="aot_eager")(given.logits)
    np.testing.assert_equal(predicted, given.predict(given.logits))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # From within PyTorch's forward mode.
@pytest.mark.parametrize("method", ["loss", "marginals"])
def test_functional_derivatives(given, method):
    function, logits = getattr(given, method), given.logits
    found = [torch.func.jacrev(function)(logits), torch.func.jacfwd(function)(logits)]
    expected = functional.jacobian(function, logits)  # Later, so it meets what those have cached.
    assert_close(found, [expected, expected])
    if method == "loss":
        assert_close(torch.func.grad(function)(logits), expected)
        assert_close(torch.func.hessian(function)(logits), functional.hessian(function, logits))


def test_the_targets_may_be_arguments_of_the_transformed_function(given):
    def loss(logits, X, Y, options):
        return given.head.loss(logits, X, Y, **options)

    assert_close(torch.func.grad(loss)(*given[1:]), functional.jacobian(given.loss, given.logits))


def test_vmap_over_the_logits_of_an_ensemble(given):
    stacked = torch.stack([given.logits, -given.logits])
    for function in (given.loss, given.marginals, torch.func.grad(given.loss)):
        expected = with_gradient(lambda it, f=function: torch.stack(list(map(f, it))), stacked)
        assert_close(with_gradient(torch.vmap(function), stacked), expected)


def test_every_tensor_is_made_on_the_device_of_the_logits(given):
    """The meta device stands in for an accelerator: mixing it with the CPU raises."""
    for function in (given.loss, given.marginals):
        value, gradient = with_gradient(function, given.logits.to("meta"))
        assert value.is_meta
        assert gradient.is_meta
        with torch.device("meta"):
            found = with_gradient(function, given.logits)
        assert_close(found, with_gradient(function, given.logits))
