"""The user's prompts as tokens, checked against what the model can read."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from reqlang.errors import DataError
from reqlang.wording import counted, given, quoted

_CHAT = "for a chat, pass `tokenizer.apply_chat_template(messages, tokenize=False, ...)`"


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
    if not reads(model, max(tokens)):
        name = quoted(tokenizer.convert_ids_to_tokens(max(tokens)))
        raise DataError(
            f"prompt {row} has the token {name}, which the model lacks: "
            "use the model's own tokenizer, or call `resize_token_embeddings`"
        )
    return tokens


def reads(model: Any, token: int) -> bool:
    return token < getattr(model.get_input_embeddings(), "num_embeddings", math.inf)


def check_room(model: Any, prompts: Sequence[Sequence[int]], budget: int) -> None:
    """A model with a table of positions crashes past its end. Rotary positions have none."""
    config = model.config.get_text_config()
    room = getattr(config, "max_position_embeddings", None)
    if room is None or room < 1 or getattr(config, "rope_parameters", None):
        return
    limit = f"the model reads at most {counted(room, 'token')}"
    for row, prompt in enumerate(prompts):
        taken = f"{limit}, and prompt {row} takes {len(prompt):,}"
        if len(prompt) > room:
            raise DataError(taken)
        # The last token is written and never read.
        most = room if model.config.is_encoder_decoder else room - len(prompt) + 1
        if budget > most:
            raise DataError(f"{taken}, so `max_new_tokens` can be {most:,} and not {budget:,}")
