"""Finite stand-ins for text and for open sets, and the nodes for which they are not enough.

Text that is only tested for equality behaves alike for all strings that the rules never mention,
so the constants and one fresh string for each value in play cover every case.
"""

from __future__ import annotations

import itertools
import math
import string
import unicodedata
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.program import Node, Relation, Variable
from reqlang.language.types import TEXT, Labels, NumberType, SeqType, SetType, Type, Value, item_of
from reqlang_solvers.partition import linked

_MAX_VARIED = 12  # Constants from which further candidates are made.
_MAX_TEXT = 10_000  # Characters of a candidate that is made for its length.
_SPARE = 4  # Members that an open set may hold beyond those that the rules mention.
MAX_COMPLETE = 256


def is_open_set(kind: Type) -> bool:
    return isinstance(kind, SetType) and not isinstance(kind.item, Labels)


class Representatives:
    """`texts` has the candidates for each name that holds text, and `members` for each open set.

    `inexact` are the nodes that can tell candidates from the values that they stand for, and
    `inexact_names` the names that those reach.
    """

    def __init__(
        self, everything: Sequence[Node], kinds: Mapping[str, Sequence[Type]], max_length: int
    ) -> None:
        self.texts: dict[str, Sequence[str]] = {}
        self.members: dict[str, Sequence[Value]] = {}
        self.inexact: set[Node] = set()
        self.inexact_names: set[str] = set()
        self._kinds = kinds
        self._numbers = sorted(
            {
                math.floor(node.value)
                for node in everything
                if isinstance(node, nodes.Constant) and isinstance(node.type, NumberType)
                if node.value is not None
            },
            key=lambda number: (abs(number), number),
        )
        textual = [name for name, types in kinds.items() if TEXT in map(item_of, types)]
        touching: list[str | Node] = list(filter(_text_keys, everything)) if textual else []
        for group in linked([*textual, *touching], _text_keys):  # Texts that may meet one another.
            if names := [each for each in group if isinstance(each, str)]:
                self._fill(names, [each for each in group if isinstance(each, Node)], max_length)
        for name, types in kinds.items():
            if name not in self.members and any(map(is_open_set, types)):
                self.members[name] = self._integers(types)
        for node in everything if self.members else ():
            self._note_set_reads(node)

    def _fill(self, names: Sequence[str], users: Sequence[Node], max_length: int) -> None:
        """Choose the candidates of some names, given the nodes that use their values."""
        inspections = list(filter(_looks_inside, users))
        parts = {part for node in users for part in _text_parts(node)}
        types = [kind for name in names for kind in self._kinds[name]]
        words = {word for part in parts for word in strings_of(part)}
        for kind in map(item_of, types):
            words.update(map(str, kind.members) if isinstance(kind, Labels) else ())
        constants = sorted(words)
        if inspections:
            self.inexact.update(inspections)
            self.inexact_names.update(names)
            constants = list(dict.fromkeys([*constants, *self._varied(constants, inspections)]))
        in_play = sum(max(_width(kind, max_length) for kind in self._kinds[n]) for n in names)
        sets = [name for name in names if isinstance(self._kinds[name][0], SetType)]
        # No finite set holds every string, so some fresh ones stay outside all sets.
        fresh = list(itertools.islice(_fresh(set(constants)), in_play * (2 if sets else 1)))
        constants.sort(key=lambda text: not text)
        self.texts |= dict.fromkeys(names, (*fresh, *constants))
        self.members |= dict.fromkeys(sets, (*fresh[:in_play], *constants))

    def _varied(self, constants: Sequence[str], inspections: Sequence[Node]) -> Iterator[str]:
        few = constants[:_MAX_VARIED]
        made = [
            "",
            "A",
            " ".join(constants)[:_MAX_TEXT],
            *map(" ".join, itertools.permutations(few, 2)),
        ]
        for text in few:
            made += [text.upper(), text.lower(), text[:-1], f"{text}x", f"x{text}", f"x {text} x"]
        called = {node.function for node in inspections if isinstance(node, nodes.Call)}
        if functions.LENGTH in called:
            sizes = [n for n in self._numbers if 0 <= n < _MAX_TEXT][:_MAX_VARIED]
            for text, size in itertools.product(["", *few[:4]], sizes):
                made += [text.ljust(size + more, "x") for more in (-1, 0, 1)]
        return (unicodedata.normalize("NFC", text) for text in made)

    def _integers(self, types: Sequence[Type]) -> Sequence[Value]:
        if (every := all_values(types, MAX_COMPLETE)) is not None:
            return every
        near = [*self._numbers[: 2 * _MAX_VARIED]]
        listed: list[Value] = []
        for kind in map(item_of, types):
            if isinstance(kind, NumberType):
                near += [int(end) for end in (kind.low, kind.high) if end is not None]
            elif isinstance(kind, Labels):
                listed += kind.members
        around = (number + step for number in near for step in (-1, 0, 1))
        return sorted({*range(_SPARE + 1), *around, *listed, *self._numbers[:MAX_COMPLETE]})

    def _note_set_reads(self, node: Node) -> None:
        for child in node.children:
            if not isinstance(child, Variable) or child.role == "bound":
                continue
            if is_open_set(child.type) and not self._is_covered(node, child):
                self.inexact.add(node)
                self.inexact_names.add(child.name)

    def _is_covered(self, node: Node, held: Variable) -> bool:
        if isinstance(node, nodes.Missing) or all_values(self._kinds[held.name], MAX_COMPLETE):
            return True
        if not isinstance(node, nodes.Call) or node.function is not functions.HAS:
            return False
        key = node.arguments[1]
        listed = isinstance(key, nodes.Constant) and key.value in self.members[held.name]
        return listed or key.type == TEXT


def all_values(types: Iterable[Type], most: int) -> Sequence[Value] | None:
    """Every value of these scalars, or of their items, unless a range has more than `most`."""
    parts: list[Sequence[Value]] = []
    for kind in map(item_of, types):
        match kind:
            case Labels():
                parts.append(kind.members)
            case NumberType(True, low, high) if low is not None and high is not None:
                if high - low >= most:
                    return None
                parts.append(range(int(low), int(high) + 1))
            case _:
                return None
    return parts[0] if len(parts) == 1 else list(dict.fromkeys(itertools.chain(*parts)))


def _text_parts(node: Node) -> list[Node]:
    """Those that hold text, among a node, its operands and its loop's variable."""
    loop = [node.variable] if isinstance(node, nodes.Fold) else []
    return [part for part in (node, *node.children, *loop) if item_of(part.type) == TEXT]


def _text_keys(user: str | Node) -> list[Hashable]:
    """The texts that a node brings together. A constant links nothing, and a name is itself."""
    if isinstance(user, str):
        return [user]
    return [
        part.name if isinstance(part, Variable) and part.role != "bound" else part
        for part in _text_parts(user)
        if not isinstance(part, nodes.Constant | nodes.Lookup)
    ]


def _looks_inside(node: Node) -> bool:
    """Whether a node that touches text does more than pass it on or test it for equality."""
    match node:
        case nodes.Compare():
            return node.relation not in (Relation.EQ, Relation.NE)
        case nodes.Call():
            return node.arguments[0].type == TEXT
    return isinstance(node, nodes.Fold) and node.type == TEXT


def strings_of(node: Node) -> Iterator[str]:
    """The strings in a constant or a table's column that holds text. Other nodes have none."""
    if isinstance(node, nodes.Constant | nodes.Lookup):
        for value in node.cells if isinstance(node, nodes.Lookup) else [node.value]:
            yield from [value] if isinstance(value, str) else value or ()


def _width(kind: Type, max_length: int) -> int:
    if isinstance(kind, SeqType):
        return max_length if kind.length is None else kind.length
    return _SPARE if isinstance(kind, SetType) else 1


def _fresh(taken: set[str]) -> Iterator[str]:
    for size in itertools.count(1):
        words = map("".join, itertools.product(string.ascii_lowercase, repeat=size))
        yield from (word for word in words if word not in taken)
