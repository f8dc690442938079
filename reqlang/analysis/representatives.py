"""Which text goes to the theory of strings, and finite stand-ins for other text and open sets.

Text that is only tested for equality behaves alike for all strings that the rules never mention,
so the constants and one fresh string for each value that is compared cover every case.
"""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

from reqlang.language import functions, text
from reqlang.language import program as nodes
from reqlang.language.program import Node, Relation, Variable
from reqlang.language.types import TEXT, Labels, NumberType, SeqType, SetType, Type, Value, item_of
from reqlang.lowering.texts import MAX_PARTS
from reqlang.wording import counted
from reqlang_solvers.partition import linked

_MAX_NEAR = 24  # Constants whose neighbours an open set of numbers may hold.
_SPARE = 4  # Members that an open set may hold beyond those that the rules mention.
MAX_COMPLETE = 256  # A set over a range of at most so many numbers is covered exactly.
_SAMPLE_TEXTS = ("a", "b", "A", "0", "", "a b", "~", "a" * 300)


def is_open_set(kind: Type) -> bool:
    return isinstance(kind, SetType) and not isinstance(kind.item, Labels)


class Representatives:
    """`texts` has the candidates for each name that holds text, and `members` for each open set.

    An open set is one whose members the rules do not declare, such as a `set of text`.

    The names whose text a rule looks inside are in `strings` instead. A set of such text has at
    most `capacity` members. With `few_texts` there are no strings: that text gets a few candidates.

    `inexact` are the nodes for which these stand-ins do not cover every case. `limits` says how far
    each name that those nodes read is checked.
    """

    def __init__(
        self,
        everything: Sequence[Node],
        kinds: Mapping[str, Sequence[Type]],
        max_length: int,
        few_texts: bool = False,
    ) -> None:
        self.texts: dict[str, Sequence[str]] = {}
        self.members: dict[str, Sequence[Value]] = {}
        self.inexact: set[Node] = set()
        self.limits: dict[str, str] = {}
        self.strings: set[str] = set()
        self.capacity: dict[str, int] = {}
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
        text_nodes: list[str | Node] = list(filter(_text_keys, everything)) if textual else []
        # Each group has the texts that may meet one another.
        for group in linked([*textual, *text_nodes], _text_keys):
            if names := [each for each in group if isinstance(each, str)]:
                users = [each for each in group if isinstance(each, Node)]
                inside = self._sample if few_texts else self._make_strings
                choose = inside if any(map(_looks_inside, users)) else self._choose_codes
                choose(names, users, max_length)
        for name, types in kinds.items():
            if (
                name not in self.members
                and name not in self.capacity
                and any(map(is_open_set, types))
            ):
                self.members[name] = self._integers(types)
        for node in everything if self.members else ():
            self._note_set_reads(node)

    def _choose_codes(self, names: Sequence[str], users: Sequence[Node], max_length: int) -> None:
        """Choose the candidates of some names, given the nodes that use their values."""
        parts = {part for node in users for part in _text_parts(node)}
        types = [kind for name in names for kind in self._kinds[name]]
        words = {word for part in parts for word in strings_of(part)}
        for kind in map(item_of, types):
            words.update(map(str, kind.members) if isinstance(kind, Labels) else ())
        constants = sorted(words)
        values = sum(max(_width(kind, max_length) for kind in self._kinds[n]) for n in names)
        sets = [name for name in names if isinstance(self._kinds[name][0], SetType)]
        # No finite set holds every string, so some fresh ones stay outside all sets.
        fresh = list(itertools.islice(_fresh(set(constants)), values * (2 if sets else 1)))
        constants.sort(key=lambda word: not word)
        self.texts |= dict.fromkeys(names, (*fresh, *constants))
        self.members |= dict.fromkeys(sets, (*fresh[:values], *constants))

    def _sample(self, names: Sequence[str], users: Sequence[Node], max_length: int) -> None:
        parts = (part for node in users for part in _text_parts(node))
        words = sorted({word for part in parts for word in strings_of(part)})[:_MAX_NEAR]
        texts = tuple(dict.fromkeys([*_SAMPLE_TEXTS, *words, " ".join(words)]))
        self.inexact.update(users)
        for name in names:
            self.texts[name] = texts
            self.limits[name] = self.sample_of(name)
            if isinstance(self._kinds[name][0], SetType):
                self.members[name] = tuple(dict.fromkeys([*_SAMPLE_TEXTS[:2], *words]))

    def _make_strings(self, names: Sequence[str], users: Sequence[Node], max_length: int) -> None:
        self.strings.update(names)
        if splits := [n for n in users if isinstance(n, nodes.Call) and n.function is text.SPLIT]:
            self.inexact.update(splits)
            self.limits |= dict.fromkeys(names, f"where `split` gives at most {MAX_PARTS} parts")
        for name in (name for name in names if isinstance(self._kinds[name][0], SetType)):
            reads = [n for n in users if name in _text_keys(n) and not isinstance(n, Variable)]
            # A member for each test of one value is all that those tests can tell.
            others = [node for node in reads if not _tests_one_value(node)]
            self.capacity[name] = max(len(reads) - len(others), max_length if others else 1)
            if others:
                self.inexact.update(others)
                self.limits[name] = self.sample_of(name)

    def sample_of(self, name: str) -> str:
        """Which values of an open set are tried."""
        if name in self.capacity:
            return f"up to {counted(self.capacity[name], 'member')}"
        what = "strings" if name in self.texts else "numbers"
        return f"with some {what} made from the rules' constants"

    def _integers(self, types: Sequence[Type]) -> Sequence[Value]:
        if (every := all_values(types, MAX_COMPLETE)) is not None:
            return every
        near = [*self._numbers[:_MAX_NEAR]]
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
            listed = child.name in self.members and is_open_set(child.type)
            if listed and not self._is_covered(node, child):
                self.inexact.add(node)
                self.limits[child.name] = self.sample_of(child.name)

    def _is_covered(self, node: Node, variable: Variable) -> bool:
        if isinstance(node, nodes.Missing) or all_values(self._kinds[variable.name], MAX_COMPLETE):
            return True
        if not isinstance(node, nodes.Call) or node.function is not functions.HAS:
            return False
        key = node.arguments[1]
        listed = isinstance(key, nodes.Constant) and key.value in self.members[variable.name]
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


def _tests_one_value(node: Node) -> bool:
    if isinstance(node, nodes.Call) and node.function is functions.HAS:
        return all(variable.role != "bound" for variable in node.arguments[1].free)
    return isinstance(node, nodes.Missing)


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
