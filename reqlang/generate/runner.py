"""Runs a model on prompts under guides, with the user's options for `model.generate`."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from transformers import LogitsProcessorList

from reqlang.core import arguments
from reqlang.errors import DataError
from reqlang.generate.guide import Guide
from reqlang.generate.processor import Steering, ending_tokens, read_encouragement
from reqlang.generate.vocabulary import decode
from reqlang.wording import given, quoted

_USUAL_BUDGET = 20  # As in transformers.
_BEAM_OPTIONS = {"num_beams": 1, "length_penalty": 1.0, "early_stopping": False}
_ONE_ROW_OPTIONS = (
    "assistant_model",
    "assistant_early_exit",
    "prompt_lookup_num_tokens",
    "use_mtp",
    "streamer",
)
_LENGTH_SETTINGS = "max_position_embeddings", "max_seq_len", "max_target_positions"
# These state a length, but compute their positions as they go or have none, as rotary models do.
_ANY_LENGTH = {
    *("fsmt", "m2m_100", "nllb-moe", "pegasus_x", "seamless_m4t", "seamless_m4t_v2", "xglm"),
    *("jamba", "nemotron_h", "zamba"),
}
_REFUSED_OPTIONS = {
    **dict.fromkeys(
        ("inputs", "input_ids", "inputs_embeds", "attention_mask"), "`prompt` is the model's input"
    ),
    "token_healing": "it adds text to the prompt, where the rules would not see it",
    "assistant_tokenizer": "an assistant is steered too, so it must have the model's tokenizer",
}
_CHAT = "for a chat, pass `tokenizer.apply_chat_template(messages, tokenize=False, ...)`"


class ModelRunner:
    """Calls `model.generate` under steering. With `one_row`, its options allow no batch."""

    def __init__(
        self, model: Any, tokenizer: Any, encouragement: object, options: Mapping[str, Any]
    ) -> None:
        if not hasattr(model, "generate") or not hasattr(model, "generation_config"):
            raise DataError(
                f"`model` must be a transformers model that generates, got {given(model)}"
            )
        self._model, self._tokenizer, self._options = model, tokenizer, dict(options)
        self._encouragement = read_encouragement(encouragement)
        self._endings = ending_tokens(tokenizer, self._setting("eos_token_id"))
        for name, why in _REFUSED_OPTIONS.items():
            if (value := self._setting(name)) is not None and value is not False:
                raise DataError(f"`{name}` cannot be used: {why}")
        # A row that stops early is padded too, and that must add nothing to its text.
        pads = [
            token
            for token in (self._setting("pad_token_id"), tokenizer.pad_token_id)
            if token is not None and token >= 0 and _has_token(model, token)
        ]
        silent = (token for token in pads if decode(tokenizer, [[token]]) == [""])
        self._pad = next(silent, self._endings[0])
        self._causal = not model.config.is_encoder_decoder
        self.one_row = any(map(self._setting, _ONE_ROW_OPTIONS))

    def _setting(self, name: str) -> Any:
        configs = self._options.get("generation_config"), self._model.generation_config
        values = [self._options.get(name), *(getattr(config, name, None) for config in configs)]
        return next((value for value in values if value is not None), None)

    def budget(self, prompts: Sequence[Sequence[int]]) -> int:
        budget, whole = self._setting("max_new_tokens"), self._setting("max_length")
        if budget is not None or whole is None:
            return arguments.count("max_new_tokens", _USUAL_BUDGET if budget is None else budget)
        taken = max(map(len, prompts), default=0) if self._causal else 1
        if arguments.count("max_length", whole) <= taken:
            raise DataError(f"`max_length` is {whole:,}, and the prompt takes {taken:,} of that")
        return int(whole) - taken

    def first(
        self, prompts: Sequence[list[int]], guides: Sequence[Guide], most: int
    ) -> list[list[str]]:
        """Each prompt's texts, the model's answer first. Other beams come at no cost."""
        count = self._setting("num_return_sequences") or 1
        if not self._setting("do_sample"):
            count = max(count, min(self._setting("num_beams") or 1, most))
        return self._write(prompts, guides, {"num_return_sequences": count})

    def further(self, prompt: list[int], guide: Guide, count: int) -> list[str]:
        """Sampled texts, since a search would find the same ones again."""
        changes = {name: usual for name, usual in _BEAM_OPTIONS.items() if self._setting(name)}
        if self._setting("temperature") == 0:  # A usual way to ask for greedy search.
            changes["temperature"] = 1.0
        changes |= {"do_sample": True, "num_return_sequences": 1 if self.one_row else count}
        return self._write([prompt], [guide], changes)[0]

    def _write(
        self, prompts: Sequence[list[int]], guides: Sequence[Guide], changes: Mapping[str, Any]
    ) -> list[list[str]]:
        steering = Steering(self._tokenizer, guides, self._endings, self._encouragement)
        options = {**self._options, **changes}
        options |= {"eos_token_id": self._endings, "pad_token_id": self._pad}
        options |= {"max_new_tokens": guides[0].budget, "max_length": None}
        if options.get("generation_config") is not None:
            config = copy.deepcopy(options.pop("generation_config"))
            options = config.update(**options) | {"generation_config": config}
        theirs = options.pop("logits_processor", None) or []
        output = self._model.generate(
            **self._padded(prompts),
            logits_processor=LogitsProcessorList([*theirs, steering]),
            tokenizer=self._tokenizer,  # For `stop_strings`.
            **options,
        )
        texts = steering.decode(output)
        share = len(texts) // len(prompts)
        return [texts[at : at + share] for at in range(0, len(texts), share)]

    def _padded(self, prompts: Sequence[list[int]]) -> dict[str, torch.Tensor]:
        """Padded here, so that the user's tokenizer needs no change of its settings."""

        def pad(rows: list[torch.Tensor], value: int) -> torch.Tensor:
            side = "left" if self._causal else "right"
            return torch.nn.utils.rnn.pad_sequence(rows, True, value, side).to(self._model.device)

        rows = [torch.tensor(prompt) for prompt in prompts]
        mask = pad([torch.ones_like(row) for row in rows], 0)
        return {"input_ids": pad(rows, self._pad), "attention_mask": mask}


def encode_prompts(model: Any, tokenizer: Any, prompt: object) -> list[list[int]]:
    prompts = [prompt] if isinstance(prompt, str) else prompt
    if isinstance(prompts, bytes | Mapping) or not isinstance(prompts, Iterable):
        raise DataError(f"`prompt` is text or a list of texts, got {_mistaken(prompt)}")
    return [_encode(model, tokenizer, text, row) for row, text in enumerate(prompts)]


def _mistaken(prompt: object) -> str:
    """Messages and their tokens are mappings, and a conversation is a list."""
    return f"{given(prompt)}; {_CHAT}" if isinstance(prompt, Mapping | list) else given(prompt)


def _encode(model: Any, tokenizer: Any, text: object, row: int) -> list[int]:
    if not isinstance(text, str):
        raise DataError(f"prompt {row} must be text, got {_mistaken(text)}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise DataError(f"prompt {row} has half a character at index {error.start:,}") from None
    opening = tokenizer.bos_token
    # A chat template has already written the opening token.
    templated = not model.config.is_encoder_decoder and opening and text.startswith(opening)
    tokens = tokenizer.encode(text, add_special_tokens=not templated) or [tokenizer.bos_token_id]
    if tokens == [None]:
        raise DataError(f"prompt {row} is empty, and the tokenizer has no token to begin with")
    if not _has_token(model, max(tokens)):
        name = quoted(tokenizer.convert_ids_to_tokens(max(tokens)))
        raise DataError(
            f"prompt {row} has the token {name}, which the model lacks: "
            "use the model's own tokenizer, or call `resize_token_embeddings`"
        )
    return tokens


def _has_token(model: Any, token: int) -> bool:
    return token < getattr(model.get_input_embeddings(), "num_embeddings", math.inf)


def check_context_length(model: Any, prompts: Sequence[Sequence[int]], budget: int) -> None:
    """A model with a table of positions crashes past its end."""
    reading, writing = (_positions(model, side) for side in ("encoder", "decoder"))
    for row, prompt in enumerate(prompts):
        # The last token is written and never read.
        most = writing if model.config.is_encoder_decoder else writing - len(prompt) + 1
        if len(prompt) > reading or budget > most:
            limit = f"the model reads at most {reading:,} tokens"
            taken = f"{limit}, and prompt {row} takes {len(prompt):,}"
            hint = f", so `max_new_tokens` can be {most:,} and not {budget:,}"
            raise DataError(taken if len(prompt) > reading else taken + hint)


def _positions(model: Any, side: str) -> float:
    config = model.config.get_text_config()
    if getattr(config, "rope_parameters", None) or config.model_type in _ANY_LENGTH:
        return math.inf
    names = f"max_{side}_position_embeddings", *_LENGTH_SETTINGS
    return next((n for name in names if (n := getattr(config, name, None) or 0) > 0), math.inf)
