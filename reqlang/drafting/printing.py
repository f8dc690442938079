"""Prints drafted declarations as the lines of a rule file. Names and comments are escaped."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from reqlang.language.types import EnumType, Field, NumberType, RecordType, SeqType, SetType, Type
from reqlang_grammar import compose, printable, quote_name, tree, unparse

_WIDTH = 100
_REMARK_COLUMN = 48
_INDENT = "    "


@dataclass(frozen=True, eq=False)
class Drafted(Field):
    above: Sequence[str] = ()  # Paragraphs of comment.
    remarks: Sequence[str] = ()  # These go beside it.


@dataclass(frozen=True, eq=False)
class DraftedRecord(RecordType):
    left_out: Sequence[str] = ()  # A sentence on each field that is not declared.


def is_declarable(name: str) -> bool:
    return bool(name) and printable(name) == name == compose(name)


def rule_file(*sections: Sequence[str]) -> str:
    closing = comment('Add rules below, in the form: rule NAME "What it means": CONDITION')
    return "\n\n".join("\n".join(lines) for lines in (*sections, closing) if lines) + "\n"


def comment(*paragraphs: str, indent: str = "") -> list[str]:
    width = max(_WIDTH - 2 - len(indent), 40)
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return [f"{indent}# {line}" for text in paragraphs for line in wrapper.wrap(printable(text))]


def declaration(role: str, field: Field) -> list[str]:
    return _field(f"{role} ", field, "", "")


def _field(word: str, field: Field, indent: str, end: str) -> list[str]:
    head = f"{indent}{word}{quote_name(field.name)}: {'optional ' * field.optional}"
    lines = _typed(head, field.type, indent)
    lines[-1] += end
    if not isinstance(field, Drafted):
        return lines
    if field.remarks:
        lines[0] = f"{lines[0]:<{_REMARK_COLUMN - 2}}  # {printable('; '.join(field.remarks))}"
    return [*comment(*field.above, indent=indent), *lines]


def _typed(head: str, kind: Type, indent: str) -> list[str]:
    inner = indent + _INDENT
    match kind:
        case SetType() | SeqType():
            own = kind.spelling.removesuffix(kind.item.spelling)
            return _typed(head + own, kind.item, indent)
        case RecordType():
            lines = [line for field in kind.fields for line in _field("", field, inner, ",")]
            left_out = kind.left_out if isinstance(kind, DraftedRecord) else ()
            return [head + "{", *lines, *comment(*left_out, indent=inner), indent + "}"]
        case EnumType():
            members = list(map(_member, kind.members))
            if len(line := f"{head}{{{', '.join(members)}}}") <= _WIDTH:
                return [line]
            return [head + "{", *(f"{inner}{member}," for member in members), indent + "}"]
        case NumberType() if kind.low is not None or kind.high is not None:
            return [f"{head}{kind.spelling} in {_bound(kind.low)}..{_bound(kind.high)}"]
    return [head + kind.spelling]


def _bound(end: int | Fraction | None) -> str:
    return "" if end is None else unparse(tree.Number(end))


def _member(member: object) -> str:
    if not isinstance(member, str):
        return str(member)
    bare = quote_name(member) == member and member.isprintable()
    return member if bare else unparse(tree.String(member))


class NoType(Exception):
    """No type holds all the values. `str()` is a clause that says why."""
