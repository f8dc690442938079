"""`generate`: steer a model, and let the evaluator check what it wrote."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from reqlang.core import arguments
from reqlang.core.results import Result, rejection
from reqlang.errors import DataError
from reqlang.generate.guide import Guide, make_guides
from reqlang.generate.processor import rows_of
from reqlang.generate.runner import ModelRunner, check_context_length, encode_prompts
from reqlang.loading import row_verifier_of
from reqlang.verifier import OnReject, Verifier
from reqlang.wording import counted

_AT_ONCE = 4  # Further texts that are sampled in one call.


def generate(
    model: Any,
    tokenizer: Any,
    prompt: str | Iterable[str],
    rules: Verifier | str | os.PathLike[str],
    x: object = None,
    *,
    tries: int = 8,
    encouragement: float = 1.0,
    batch_size: int = 16,
    on_reject: OnReject = "raise",
    **options: Any,
) -> Any:
    """Have a language model write a new text that obeys the rules.

    Parameters
    ----------
    model : transformers model
        A causal model or an encoder-decoder.
    tokenizer : transformers tokenizer
        The model's own.
    prompt : str or list of str
        It is no part of the text that the rules read.
    rules : Verifier, str or path
        Rules with one output, of type `text`.
    x : mapping, list or frame, optional
        One input for all prompts, or a row for each.
    tries : int, default 8
        The most texts that are checked for one prompt.
    encouragement : float, default 1.0
        How hard required words are drawn in early, from 0 to 100.
    batch_size : int, default 16
        How many prompts the model takes at once.
    on_reject : {"raise", "mark"}, default "raise"
        Whether a rejection raises `Rejected`, or is returned.
    **options
        For `model.generate`, such as `max_new_tokens` or `num_beams`.

    Returns
    -------
    Result, or a list for a list of prompts
        `.y` is the new text.

    Raises
    ------
    Rejected
        If no text is found.
    DataError
        If a prompt or an option cannot be used.

    Examples
    --------
    >>> import reqlang
    >>> from transformers import AutoModelForCausalLM, AutoTokenizer
    >>> from reqlang.generate import generate
    >>> model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    >>> tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    >>> rules = reqlang.loads('output story: text  rule pet: contains_word(story, "dog")')
    >>> "dog" in generate(model, tokenizer, "Last summer", rules, max_new_tokens=8).y
    True
    """
    arguments.choice("on_reject", on_reject, ("raise", "mark"))
    tries, batch_size = arguments.count("tries", tries), arguments.count("batch_size", batch_size)
    verifier = row_verifier_of(rules, "`generate`")
    runner = ModelRunner(model, tokenizer, encouragement, options)
    prompts = encode_prompts(model, tokenizer, prompt)
    budget = runner.budget(prompts)
    check_context_length(model, prompts, budget)
    xs = rows_of(x)
    if xs is None:
        xs = [x] * len(prompts)
    elif len(xs) != len(prompts):
        raise DataError(f"`x` has {counted(len(xs), 'row')} for {counted(len(prompts), 'prompt')}")
    results: dict[int, Result] = {}

    def settle(row: int, result: Result) -> None:
        if not result.ok and on_reject == "raise":
            raise rejection(result, None if isinstance(prompt, str) else row)
        results[row] = replace(result, invalid=dict(result.invalid))  # Rows may share a rejection.

    guides: dict[int, Guide] = {}
    for row, guide in enumerate(make_guides(tokenizer, verifier, xs, budget)):
        if isinstance(guide, Result):
            settle(row, guide)
        else:
            guides[row] = guide
    while rows := list(guides)[: 1 if runner.one_row else batch_size]:
        batch = [guides.pop(row) for row in rows]  # A guide grows with use, so it is let go.
        written = runner.first([prompts[row] for row in rows], batch, tries)
        for row, guide, texts in zip(rows, batch, written, strict=True):
            candidates = _candidates(runner, prompts[row], guide, texts, tries)
            result = verifier.verify(xs[row], candidates=candidates, on_reject="mark")
            if not result.ok:
                why = f"`tries` is {tries:,}, and no text passed. In the first:\n{result._why}"
                result = replace(result, _why=why)
            settle(row, result)
    return results[0] if isinstance(prompt, str) else [results[row] for row in sorted(results)]


def _candidates(
    runner: ModelRunner, prompt: list[int], guide: Guide, texts: list[str], tries: int
) -> Iterator[str]:
    while tries > 0:
        yield from texts[:tries]
        tries -= len(texts)
        if tries > 0:
            texts = runner.further(prompt, guide, min(tries, _AT_ONCE))
