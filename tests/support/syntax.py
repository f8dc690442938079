"""Short ways to parse text in tests."""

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
