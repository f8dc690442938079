"""From a file's bytes to its text, for rule files and data files alike."""

from __future__ import annotations

from reqlang_grammar.diagnostics import Diagnostic, SyntaxFault
from reqlang_grammar.limits import MAX_BYTES, too_large
from reqlang_grammar.source import Source, digest
from reqlang_grammar.tree import Span

_WIDE = [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_ENCODINGS = ["utf-8", "utf-8-sig", *_WIDE, "cp1252"]


def is_ascii_text(data: bytes) -> bool:
    return data.isascii() and 0 not in data


def mostly_utf8(data: bytes) -> bool:
    """Windows-1252 spells a UTF-8 character only by rare accident."""
    text = data.decode(errors="ignore")
    wide = len(text) - len(text.encode("ascii", "ignore"))
    return wide * 10 > len(data) - len(text.encode())


def encoding_of(data: bytes) -> str:
    """The name of the codec. It is UTF-8 where none fits, so that decoding finds the bad byte."""
    if is_ascii_text(data):  # Importing chardet would add a tenth of a second to each start.
        return "utf-8"
    import chardet

    found = chardet.detect(
        data,
        include_encodings=_ENCODINGS,
        max_bytes=len(data),
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    # UTF-8 with one stray byte is also valid Windows-1252, but garbled.
    return "utf-8" if found is None or (found == "cp1252" and mostly_utf8(data)) else found


def decode(data: bytes, name: str) -> Source:
    if len(data) > MAX_BYTES:
        raise SyntaxFault(Source(name, ""), too_large().diagnostic)
    encoding = encoding_of(data)
    try:
        return Source(name, data.decode(encoding), digest(data))
    except UnicodeDecodeError as error:
        offset = len(Source(name, data[: error.start].decode(encoding)).text)
        diagnostic = Diagnostic(
            f"the file is not valid {encoding.upper()}: "
            f"the byte 0x{data[error.start]:02X} cannot be read",
            Span(offset, offset + 1),
            "save the file as UTF-8",
        )
        raise SyntaxFault(Source(name, data.decode(encoding, "replace")), diagnostic) from None
