"""Random patterns, rich in the pieces on which dialects differ, and texts to try them on."""

import itertools
import re

LETTERS = [*"aAbkKsS07_ -]&\n\r\t\v\x1c{,<", *"éÉßſİıµ٣\u212a\u0301\xa0\u2028😀\U0001e4d0"]
ATOMS = re.split(
    r"\s+",
    r"""a a A b k s 0 7 _ - ] & , < } # ~ é ٣ ß . . . . . ^ $ \d \D \w \W \s \S \b \B \A \z \n \v \.
    \- \< \_ \x20 \x41 \x{e9} \101 \0 \C \Qa.\E \Q\E \pL \PL \p{Lu} \P{Ll} \pN \p{Nd} \pM \pZ \pC
    \p{Greek} \p{^L} \x{d800} { {,2} {01} (?i) (?s) (?m) (?U) (?-i)""",
)
MEMBERS = re.split(
    r"\s+",
    r"""a A b k s 0 _ - ^ [ & ~ é ٣ a-z A-Z 0-9 --a && -- ~~ \] \d \D \w \W \s \S \pL \P{Lu} \n
    \x00-\x{17f} \060 a-\x7a [:alpha:] [:^alpha:] [:space:] [:upper:] [:^lower:] [:punct:] [:word:]
    [: [a]""",
)
REPEATS = [*[""] * 8, "*", "*", "+", "?", "?", "*?", "+?", "{2}", "{0,2}", "{1,}", "{0}", "{1,2}?"]
GROUPS = ["(", "(", "(?:", "(?i:", "(?s:", "(?m:", "(?-i:", "(?P<n>"]


def pattern(rng, depth=2):
    """RE2 refuses a few of them."""

    def atom():
        roll = rng.random()
        if roll < 0.25:
            members = "".join(rng.choices(MEMBERS, k=rng.randint(1, 3)))
            return f"[{rng.choice(['', '', '^', ']', '^]'])}{members}]"
        if roll < 0.4 and depth:
            return f"{rng.choice(GROUPS)}{pattern(rng, depth - 1)})"
        return rng.choice(ATOMS)

    def branch():
        return "".join(atom() + rng.choice(REPEATS) for _ in range(rng.choice([0, 1, 1, 1, 2, 3])))

    flags = rng.choice(["", "", "", "", "(?i)", "(?ms)"]) if depth == 2 else ""
    return flags + "|".join(branch() for _ in range(rng.choice([1, 1, 2, 3])))


def texts(rng, count):
    """Every text of one letter or none, and then longer ones."""
    longer = ("".join(rng.choices(LETTERS, k=rng.choice([2, 2, 3, 4]))) for _ in range(count))
    return list(itertools.islice(itertools.chain(["", *LETTERS], longer), count))
