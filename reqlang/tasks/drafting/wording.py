"""A fitted column as the lines of a rule file."""

from __future__ import annotations

import textwrap

from reqlang.data.values import show
from reqlang.language.types import EnumType, SeqType, SetType, TextType, Type, describe
from reqlang.tasks.drafting.fitting import Fit
from reqlang.tasks.drafting.guessing import Looks
from reqlang.wording import counted, quoted
from reqlang_grammar import printable, quote_name, tree, unparse

_WIDTH = 100
_REMARK_COLUMN = 48


def comment(text: str) -> list[str]:
    lines = textwrap.wrap(
        printable(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False
    )
    return [f"# {line}" for line in lines]


def declaration(fit: Fit, looks: Looks, *, output: bool) -> list[str]:
    kind = fit.types[0]
    optional = "optional " if (fit.seen.missing or looks.empty) and not output else ""
    head = f"{'output' if output else 'input'} {quote_name(fit.name)}: {optional}"
    remarks = ["no values to tell the type from"] if looks.empty else _remarks(fit)
    if looks.stray and isinstance(kind, TextType | EnumType):
        remarks.append(f"mostly numbers, but also {quoted(looks.stray)}")
    if output and isinstance(kind, EnumType):
        remarks.append("put the safest label first")
    first, *rest = _typed(head, kind)
    if remarks:
        first = f"{first:<{_REMARK_COLUMN - 2}}  # {'; '.join(remarks)}"
    doubt = comment(f"Text, until this is settled: {fit.refusal}") if fit.refusal else []
    return [*doubt, first, *rest]


def _remarks(fit: Fit) -> list[str]:
    kind, seen = fit.types[0], fit.seen
    remarks = []
    if seen.ends is not None:
        ends = dict.fromkeys(seen.ends)
        if isinstance(kind, SeqType):
            remarks.append(f"seen: length {'..'.join(map(str, ends))}")
        else:
            remarks.append(f"seen: {'..'.join(show(kind, end) for end in ends)}")
    if isinstance(kind, SetType):
        remarks.append("`seq of`, if the order matters")
    if seen.missing:
        remarks.append(f"missing in {counted(seen.missing, 'row')}")
    return remarks


def _typed(head: str, kind: Type) -> list[str]:
    if isinstance(kind, SetType | SeqType):
        return _typed(f"{head}{'set' if isinstance(kind, SetType) else 'seq'} of ", kind.item)
    if not isinstance(kind, EnumType):
        return [head + describe(kind)]
    members = [_member(str(member)) for member in kind.members]
    if len(line := f"{head}{{{', '.join(members)}}}") <= _WIDTH:
        return [line]
    return [head + "{", *(f"    {member}," for member in members), "}"]


def _member(word: str) -> str:
    return word if quote_name(word) == word and word.isprintable() else unparse(tree.String(word))
