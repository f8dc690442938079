import pickle

import pytest

from reqlang_grammar import Diagnostic, Source, Span, SyntaxFault, decode, printable, render
from tests.support.syntax import statements

TEXT = "# Größe 😀\nrule r: a\n"


def shown(text, marked, help=None):
    start = text.index(marked)
    diagnostic = Diagnostic("wrong", Span(start, start + len(marked)), help)
    return render(Source("a.req", text), diagnostic).split("\n")


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(encoding, ending):
    assert decode(TEXT.replace("\n", ending).encode(encoding), "a.req") == Source("a.req", TEXT)


def test_a_bad_byte_is_placed():
    with pytest.raises(SyntaxFault) as caught:
        decode(b"\xef\xbb\xbf#\r\n# \xc3\xa9 Z\xfcrich", "a.req")
    assert str(caught.value).split("\n") == [
        "a.req:2:6: error: the file is not valid UTF-8: the byte 0xFC cannot be read",
        "# é Z\ufffdrich",
        "     ^",
        "help: save the file as UTF-8",
    ]


def test_utf_16_cut_short_is_refused():
    with pytest.raises(SyntaxFault, match="not valid UTF-16"):
        decode(TEXT.encode("utf-16")[:-1], "a.req")


def test_positions_agree_with_counting():
    text = "ab\n\ncd\n"
    for offset in range(len(text) + 1):
        lines = text[:offset].split("\n")
        assert Source("a", text).position(offset) == (len(lines), len(lines[-1]) + 1)


def test_the_layout_of_an_error():
    assert shown("first\n  a != aprove\nlast", "aprove", "try this") == [
        "a.req:2:8: error: wrong",
        "  a != aprove",
        "       ^^^^^^",
        "help: try this",
    ]


@pytest.mark.parametrize(
    ("text", "marked", "line", "carets"),
    [
        ("\ta\tb", "b", "    a    b", "         ^"),
        ("年齢 > 年", "年齢 >", "年齢 > 年", "^^^^^^"),
        ("年 e\u0301 b", "b", "年 e\u0301 b", "     ^"),
        ("\x1b[2J b", "b", "\\u001b[2J b", "          ^"),
        ("a (b\nc) d", "(b\nc)", "a (b", "  ^^"),
    ],
)
def test_carets_line_up(text, marked, line, carets):
    assert shown(text, marked)[1:] == [line, carets]


def test_a_long_line_is_shown_in_part():
    _, line, carets = shown("a" * 9999 + "HERE" + "b" * 9999, "HERE")
    assert len(line) < 200
    assert line[:4] + line[-4:] == "...ab..."
    assert line[carets.index("^") : len(carets)] == "HERE"
    assert len(shown("a" * 9999, "a" * 9999)[2]) < 200


def test_control_characters_are_never_echoed():
    assert (
        printable("é\u00a0年\n\x1b\x9b\u202e\ud800") == "é\u00a0年\\n\\u001b\\u009b\\u202e\\ud800"
    )
    text = render(Source("a\x1b", "\x07"), Diagnostic("m\r", Span(0, 1), "h\x00"))
    assert text == "a\\u001b:1:1: error: m\\r\n\\u0007\n^^^^^^\nhelp: h\\u0000"


def test_an_unfinished_file_is_marked_after_its_last_word():
    with pytest.raises(SyntaxFault) as caught:
        statements("rule r: a >\n\n# The end.\n")
    assert str(caught.value).split("\n")[1:] == ["rule r: a >", "           ^"]


def test_a_fault_pickles():
    with pytest.raises(SyntaxFault) as caught:
        statements("rule r: a = 1")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.source, copy.diagnostic) == (caught.value.source, caught.value.diagnostic)
    assert str(copy).startswith("test.req:1:11: error: ")
