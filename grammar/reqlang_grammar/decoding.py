"""From a file's bytes to its text."""

from __future__ import annotations

import codecs

from reqlang_grammar.diagnostics import Diagnostic, SyntaxFault
from reqlang_grammar.limits import MAX_BYTES, too_large
from reqlang_grammar.source import Source
from reqlang_grammar.tree import Span

# UTF-32 goes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}


def decode(data: bytes, name: str) -> Source:
    """Read UTF-8 or UTF-16, with or without a byte order mark."""
    if len(data) > MAX_BYTES:
        raise SyntaxFault(Source(name, ""), too_large().diagnostic)
    encoding = _encoding(data)
    try:
        return Source(name, data.decode(encoding))
    except UnicodeDecodeError as error:
        offset = len(Source(name, data[: error.start].decode(encoding)).text)
        diagnostic = Diagnostic(
            f"the file is not valid {encoding}: the byte 0x{data[error.start]:02X} cannot be read",
            Span(offset, offset + 1),
            "save the file as UTF-8",
        )
        raise SyntaxFault(Source(name, data.decode(encoding, "replace")), diagnostic) from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # A rule file starts with an ASCII character, which in UTF-16 has one zero byte.
    if data[1:2] == b"\0":
        return "UTF-16-LE"
    return "UTF-16-BE" if data[:1] == b"\0" else "UTF-8"
