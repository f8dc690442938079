"""The source's own regular expressions mean the same on every supported Python."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGES = ("reqlang", "grammar/reqlang_grammar", "solvers/reqlang_solvers")


def possessive_groups(line):
    """The first three characters of each group that `*+`, `++` or `?+` follows."""
    pattern = re.sub(r"\[[^\[\]]*\]", "x", re.sub(r"\\.", "x", line))
    opened = []
    for bracket in re.finditer(r"[()]", pattern):
        if bracket[0] == "(":
            opened.append(pattern[bracket.start() :][:3])
        else:
            start = opened.pop() if opened else None
            if re.match(r"[*+?]\+", pattern[bracket.end() :]):
                yield start


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Before Python 3.11.5, `(?:ab*c)*+` matches "abca" at the start of "abcab"."""
    assert list(possessive_groups(r"(?:a[(]\)(?>b)++)*+(c)*")) == ["(?>", "(?:"]
    found = [
        (path.name, start)
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if re.search(r"\)[*+?]\+", line)
        for start in possessive_groups(line)
    ]
    assert found
    assert [each for each in found if each[1] != "(?>"] == []
