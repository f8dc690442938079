"""On a GPU, heads and generation give what they give on the CPU. No model is downloaded."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import reqlang
from tests.support.heads import KINDS, case, with_gradient

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICE = "cuda"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("data", ["cpu", DEVICE])
def test_a_head_follows_its_logits(kind, data):
    plain = case(kind)
    moved = case(kind, data)._replace(head=plain.head)  # One head serves both devices.
    logits = plain.logits.to(DEVICE)
    for method in ("loss", "marginals"):
        expected = with_gradient(getattr(plain, method), plain.logits)
        found = with_gradient(getattr(moved, method), logits)
        assert_close(found, [each.to(DEVICE) for each in expected])
    np.testing.assert_equal(moved.predict(logits), plain.predict(plain.logits))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_under_autocast(kind, dtype):
    plain, moved = case(kind), case(kind, DEVICE)
    logits = moved.logits.to(dtype)
    with torch.autocast(DEVICE, dtype):
        loss, gradient = with_gradient(moved.loss, logits)
    assert_close(loss.cpu(), plain.loss(logits.cpu().float()))
    assert gradient.isfinite().all()
    np.testing.assert_equal(moved.predict(logits), plain.predict(logits.cpu().float()))


@pytest.mark.parametrize("kind", KINDS)
def test_compiled_and_functional_gradients(kind):
    plain, moved = case(kind), case(kind, DEVICE)
    expected = torch.autograd.functional.jacobian(plain.loss, plain.logits).to(DEVICE)
    assert_close(torch.func.grad(moved.loss)(moved.logits), expected)
    compiled = torch.compile(lambda logits: moved.loss(logits + 0), backend="aot_eager")
    assert_close(torch.autograd.functional.jacobian(compiled, moved.logits), expected)


def test_a_sample_and_lengths_may_be_on_the_gpu():
    label, tags = case("label", DEVICE), case("sequence", DEVICE)
    mask = torch.tensor(label.head.rules.mask(label.X), device=DEVICE)
    assert_close(label.head.loss(label.logits, Y=label.Y, mask=mask), label.loss(label.logits))
    lengths = torch.tensor([3, 4, 2], device=DEVICE)
    links = tags.options["transitions"]
    loss = tags.head.loss(tags.logits, tags.X, tags.Y, lengths=lengths, transitions=links)
    assert_close(loss, tags.loss(tags.logits))
    assert list(map(len, tags.head.predict(tags.logits, tags.X, lengths=lengths))) == [3, 4, 2]


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 3}], ids=str)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_generation(options, dtype):
    transformers = pytest.importorskip("transformers")
    from reqlang.generate import RuleProcessor, generate

    torch.manual_seed(0)
    tokenizer = transformers.ByT5Tokenizer()
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1, bos_token_id=1, eos_token_id=1
    )
    model = transformers.GPT2LMHeadModel(config).eval().to(DEVICE, dtype)
    rules = reqlang.loads('output t: text  rule r: contains(t, "dog") and not contains(t, "e")')
    options = {"max_new_tokens": 12, **options}
    texts = [result.y for result in generate(model, tokenizer, ["a", "bc"], rules, **options)]
    processor = RuleProcessor(tokenizer, rules, max_new_tokens=12)
    tokens = tokenizer("a", return_tensors="pt").to(DEVICE)
    texts += processor.decode(model.generate(**tokens, logits_processor=[processor], **options))
    assert ["dog" in text and "e" not in text for text in texts] == [True] * 3
