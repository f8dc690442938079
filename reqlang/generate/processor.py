"""The logits processor that steers `model.generate`."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from transformers import LogitsProcessor

from reqlang.core import arguments
from reqlang.core.results import Result, rejection
from reqlang.data.foreign import untensor
from reqlang.data.frames import records
from reqlang.errors import DataError
from reqlang.generate.automaton import State
from reqlang.generate.guide import Guide, make_guides
from reqlang.generate.vocabulary import Tokens, decode
from reqlang.loading import row_verifier_of
from reqlang.verifier import Verifier
from reqlang.wording import counted, given


class Steering(LogitsProcessor):
    """Steers an equal share of the rows by each guide.

    Beams are reordered and drafts are taken back, so a row is known only by its tokens.
    """

    def __init__(
        self, tokenizer: Any, guides: Sequence[Guide], endings: Sequence[int], encouragement: float
    ) -> None:
        self._tokenizer, self._guides = tokenizer, guides
        self._endings, self._encouragement = list(endings), encouragement
        self.reset()

    def reset(self) -> None:
        """Take the next `input_ids` for new prompts."""
        self._prompts: set[Tokens] = set()
        self._start = 0
        self._states: dict[tuple[Guide, Tokens], State | None] = {}

    def decode(self, sequences: Any) -> list[str]:
        """Give the new text in each row, as it was steered.

        Parameters
        ----------
        sequences : Tensor or generation output
            What `model.generate` returned.

        Returns
        -------
        list of str

        Raises
        ------
        DataError
            If this processor has not steered yet.
        """
        if not self._prompts:
            raise DataError("there is nothing to decode: this processor has not steered yet")
        try:
            rows = torch.as_tensor(getattr(sequences, "sequences", sequences))
        except (TypeError, ValueError, RuntimeError):
            wanted = "`decode` takes the tokens that `model.generate` returned"
            raise DataError(f"{wanted}, got {given(sequences)}") from None
        new = rows.reshape(-1, rows.shape[-1])[:, self._start :].tolist()
        ended = [list(takewhile(lambda token: token not in self._endings, row)) for row in new]
        return decode(self._tokenizer, ended)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> Any:
        share, extra = divmod(len(input_ids), len(self._guides))
        if extra:
            sizes = f"{counted(len(self._guides), 'row')}, and the model {len(input_ids):,}"
            raise DataError(f"give one x, or one for each prompt: `x` has {sizes}")
        if max(self._endings) >= scores.shape[1]:
            raise DataError(f"the model has no token {max(self._endings):,} to end a text with")
        offsets = np.full(scores.shape, -math.inf, dtype=np.float32)
        states: dict[tuple[Guide, Tokens], State | None] = {}
        for row, written in enumerate(self._new_tokens(input_ids)):
            guide = self._guides[row // share]
            state = states[guide, written] = self._state(guide, written)
            if state is not None and len(written) < guide.budget:
                own = guide.offsets(state, written, self._encouragement)[: scores.shape[1]]
                offsets[row, : len(own)] = own
                offsets[row, self._endings] = 0 if guide.automaton.accepts(state) else -math.inf
            if offsets[row].max() == -math.inf:  # It has ended, or is a beam that has lost.
                offsets[row, self._endings] = 0
        self._states = states
        return _steered(scores, torch.from_numpy(offsets).to(scores.device, scores.dtype))

    def _new_tokens(self, input_ids: torch.Tensor) -> list[Tokens]:
        rows = input_ids.tolist()
        new = [tuple(row[self._start :]) for row in rows]
        known = all(tuple(row[: self._start]) in self._prompts for row in rows)
        if known and self._was_steered(new[0][:-1]):
            return new
        self.reset()
        self._prompts, self._start = set(map(tuple, rows)), input_ids.shape[1]
        return [()] * len(rows)

    def _was_steered(self, tokens: Tokens) -> bool:
        """Whether a row of the last step began so. A new prompt may begin like the old one."""
        return (self._guides[0], tokens) in self._states or any(
            written[: len(tokens)] == tokens for _, written in self._states
        )

    def _state(self, guide: Guide, written: Tokens) -> State | None:
        try:
            state, written = self._states[guide, written[:-1]], written[-1:]
        except KeyError:
            state = guide.automaton.start
        if state is None or any(token in self._endings for token in written):
            return None
        return guide.automaton.follow(state, written)


def _steered(scores: torch.Tensor, offsets: torch.Tensor) -> torch.Tensor:
    steered = scores + offsets
    best = steered.amax(dim=1, keepdim=True)
    if best.isfinite().all():
        return steered
    # The model's other processors have left nothing that the rules allow, and the rules win.
    steered = steered.nan_to_num(nan=-math.inf, neginf=-math.inf)
    return torch.where(steered.amax(dim=1, keepdim=True).isfinite(), steered, offsets)


class RuleProcessor(Steering):
    """Steers `model.generate` towards texts that obey the rules. Put it last among the processors.

    It does not check the finished text: pass `decode(output)` to `rules.verify`.

    Parameters
    ----------
    tokenizer : transformers tokenizer
        The model's own.
    rules : Verifier, str or path
        Rules with one output, of type `text`.
    x : mapping, list or frame, optional
        One input for all prompts, or a row for each.
    max_new_tokens : int
        That of the call.
    eos_token_id : int or list of int, optional
        That of the call, by default the tokenizer's.
    encouragement : float, default 1.0
        How hard required words are drawn in early, from 0 to 100.

    Raises
    ------
    Rejected
        If an x can have no text.

    Examples
    --------
    >>> import reqlang
    >>> from transformers import AutoModelForCausalLM, AutoTokenizer
    >>> from reqlang.generate import RuleProcessor
    >>> model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    >>> tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2")
    >>> rules = reqlang.loads('output story: text  rule pet: contains_word(story, "dog")')
    >>> processor = RuleProcessor(tokenizer, rules, max_new_tokens=8)
    >>> tokens = tokenizer("Last summer", return_tensors="pt")
    >>> output = model.generate(**tokens, max_new_tokens=8, logits_processor=[processor])
    >>> rules.verify(None, candidates=processor.decode(output)).status
    'kept'
    """

    def __init__(
        self,
        tokenizer: Any,
        rules: Verifier | str | os.PathLike[str],
        x: object = None,
        *,
        max_new_tokens: int,
        eos_token_id: int | Sequence[int] | None = None,
        encouragement: float = 1.0,
    ) -> None:
        budget, xs = arguments.count("max_new_tokens", max_new_tokens), rows_of(x)
        endings = ending_tokens(tokenizer, eos_token_id)
        if xs == []:
            raise DataError("`x` has no rows")
        verifier, guides = row_verifier_of(rules, "steering"), []
        for row, guide in enumerate(make_guides(tokenizer, verifier, xs or [x], budget)):
            if isinstance(guide, Result):
                raise rejection(guide, row if xs else None)
            guides.append(guide)
        super().__init__(tokenizer, guides, endings, read_encouragement(encouragement))


def ending_tokens(tokenizer: Any, named: object) -> list[int]:
    if not hasattr(tokenizer, "get_vocab"):
        raise DataError(f"`tokenizer` must be one of transformers', got {given(tokenizer)}")
    chosen = untensor(tokenizer.eos_token_id if named is None else named)
    tokens = np.atleast_1d(np.asarray(chosen))
    if tokens.ndim != 1 or not tokens.size or tokens.dtype.kind not in "iu" or tokens.min() < 0:
        raise DataError(f"`eos_token_id` must name the tokens that end a text, got {given(chosen)}")
    return list(tokens.tolist())


def read_encouragement(encouragement: object) -> float:
    if not 0 <= arguments.double(encouragement) <= 100:
        raise DataError(f"`encouragement` is a number from 0 to 100, got {given(encouragement)}")
    return arguments.double(encouragement)


def rows_of(x: object) -> list[Any] | None:
    """The rows, if this is a list or a frame and not one x."""
    is_frame = len(getattr(x, "shape", ())) == 2
    is_list = isinstance(x, list | tuple) and not hasattr(x, "_fields")
    return list(records(x)) if is_frame or is_list else None
