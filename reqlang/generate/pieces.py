"""The bytes that each token adds to a text, found by asking the tokenizer."""

from __future__ import annotations

import re
from typing import Any

from reqlang.errors import UnsupportedError

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Byte-level vocabularies show these bytes as themselves, and the rest from U+0100 on.
_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)) - set(_SHOWN))
_BYTES = {chr(b): b for b in _SHOWN} | {chr(256 + at): b for at, b in enumerate(_HIDDEN)}


def decode(tokenizer: Any, rows: list[list[int]]) -> list[str]:
    """The one way in which tokens become text. Tidying spaces could join up a banned word."""
    options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    return [tokenizer.decode(row, **options) if row else "" for row in rows]


def read_pieces(tokenizer: Any) -> tuple[list[bytes | None], list[bytes | None]]:
    """Each token's bytes at the start of a text, and after another token.

    They differ where the tokenizer drops a leading space. `None` is a token that is never written.
    """
    known = {token: name for name, token in tokenizer.get_vocab().items()}
    tokens = range(max(known) + 1)
    anchor = tokenizer.encode("a", add_special_tokens=False)[-1:]
    [lead] = decode(tokenizer, [anchor])
    if not lead:
        raise UnsupportedError(
            f"{type(tokenizer).__name__} does not turn text into tokens and back"
        )
    alone = decode(tokenizer, [[token] if token in known else [] for token in tokens])
    joined = decode(tokenizer, [[*anchor, token] if token in known else [] for token in tokens])
    first: list[bytes | None] = []
    later: list[bytes | None] = []
    for token, own, after in zip(tokens, alone, joined, strict=True):
        if not after.startswith(lead):
            pair: tuple[bytes | None, bytes | None] = None, None
        elif "\ufffd" in after and (raw := _raw(known[token])) is not None:
            pair = raw, raw
        else:
            pair = own.encode(), after[len(lead) :].encode()
        first.append(pair[0])
        later.append(pair[1])
    return first, later


def _raw(name: str) -> bytes | None:
    """The bytes of a token that holds part of a character, which decoding would lose."""
    if single := _BYTE_TOKEN.fullmatch(name):
        return bytes.fromhex(single[1])
    return bytes(map(_BYTES.__getitem__, name)) if set(name) <= _BYTES.keys() else None
