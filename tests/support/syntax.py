"""Short ways to parse text in tests."""

import re
from contextlib import suppress
from pathlib import Path

import pytest

from reqlang_grammar import Source, SyntaxFault, parse, parse_expression


def statements(text):
    return parse(Source("test.req", text)).statements


def expression(text):
    return parse_expression(Source("test.req", text))


def refusal(text):
    """The underlined text, the message and the help with which a file is refused."""
    with pytest.raises(SyntaxFault) as caught:
        statements(text)
    diagnostic = caught.value.diagnostic
    return caught.value.source.text[slice(*diagnostic.span)], diagnostic.message, diagnostic.help


def real_rule_texts():
    """The examples, and the `req` blocks of the docs that hold whole statements."""
    root = Path(__file__).parents[2]
    for path in sorted(root.glob("examples/*.req")):
        yield path.read_text(encoding="utf-8")
    for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
        for text in re.findall(r"(?ms)^```req\b.*?\n(.*?)^```", page.read_text(encoding="utf-8")):
            with suppress(SyntaxFault):
                statements(text)
                yield text
