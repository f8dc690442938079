"""What `lint`, `prove` and `diff` return. Importing this loads no solver."""

from __future__ import annotations

import json
import os
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from reqlang.data.json_text import as_json
from reqlang.wording import listed, named
from reqlang_grammar import printable

Severity: TypeAlias = Literal["error", "warning", "note"]

# In the order in which findings are listed.
SEVERITIES: dict[str, Severity] = {
    "load_error": "error",  # Only from the command.
    "contradiction": "error",
    "gap": "error",
    "vacuous": "warning",
    "redundant": "warning",
    "dead_label": "warning",
    "unknown": "warning",
    "unspaced_word": "warning",
    "unused": "note",
    "undecided": "note",
}

Relation: TypeAlias = Literal["stricter", "looser", "both", "neither"]

_RELATIONS: dict[tuple[bool | None, bool | None], tuple[Relation | None, str]] = {
    (False, False): ("neither", "Equivalent: the old and the new rules accept the same pairs."),
    (True, False): ("stricter", "Stricter: the new rules refuse more, and accept nothing new."),
    (False, True): ("looser", "Looser: the new rules accept more, and refuse nothing new."),
    (True, True): ("both", "Both stricter and looser: each side accepts a pair of its own."),
    (True, None): (None, "Different: stricter in some cases. Whether also looser is undecided."),
    (None, True): (None, "Different: looser in some cases. Whether also stricter is undecided."),
    (False, None): (None, "Undecided: the new rules are no stricter, but they may be looser."),
    (None, False): (None, "Undecided: the new rules are no looser, but they may be stricter."),
    (None, None): (None, "Undecided: no difference was found, but there may be one."),
}


@dataclass(frozen=True)
class Origin:
    """What a `reqlang check` command needs besides the values."""

    path: str
    names: tuple[str, ...]
    flags: tuple[str, ...] = ()

    def command(self, values: dict[str, Any]) -> str:
        return check_command(self.path, {name: values[name] for name in self.names}, self.flags)


@dataclass(frozen=True)
class Proof:
    """Whether a claim is true for every pair that the rules accept. It is true if proved.

    Attributes
    ----------
    holds : bool or None
        `None` is undecided.
    counterexample : dict or None
        An accepted pair for which the claim is not true.
    limits : tuple of str
        Why it is undecided.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> rules.prove("n >= 0").holds
    True
    >>> rules.prove("n > 0").counterexample
    {'n': 0, 'y': 0}
    """

    claim: str
    holds: bool | None
    counterexample: dict[str, Any] | None
    limits: tuple[str, ...]  # Why it is undecided.
    origin: Origin = field(repr=False)
    remark: str = field(default="", repr=False)

    @property
    def ok(self) -> bool:
        return self.holds is True

    def __bool__(self) -> bool:
        return self.ok

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        case = self.counterexample
        return {
            "claim": self.claim,
            "holds": self.holds,
            "counterexample": as_json(case),
            "command": None if case is None else self.origin.command(case),
            "limits": list(self.limits),
        }

    def __str__(self) -> str:
        if self.counterexample is not None:
            command = self.origin.command(self.counterexample)
            return f"Not true: the rules accept this pair, and {self.remark}\n  {command}"
        if self.holds:
            proved = "Proved: the claim is true for every pair that the rules accept."
            return f"{proved} {self.remark}".rstrip()
        return "\n".join(["Undecided: no counterexample, and no proof.", *_bullets(self.limits)])


@dataclass(frozen=True)
class Diff:
    """How an edit changed the pairs that the rules accept. `None` is undecided.

    Attributes
    ----------
    relation : {"stricter", "looser", "both", "neither"} or None
    equivalent, stricter, looser : bool or None
    only_old, only_new : dict or None
        A pair that this side alone accepts.
    limits : tuple of str
        Why a direction is undecided.
    left_out : tuple of str
        The data set rules of both sides, which are not compared.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> rules.diff(reqlang.loads("input n: int  output y: {0..3}  rule cap: y < n")).relation
    'stricter'
    """

    stricter: bool | None  # Whether some pair is no longer accepted.
    looser: bool | None
    only_old: dict[str, Any] | None
    only_new: dict[str, Any] | None
    limits: tuple[str, ...]  # Why a direction is undecided.
    old: Origin = field(repr=False)
    new: Origin = field(repr=False)
    refusals: tuple[str, str] = field(default=("", ""), repr=False)  # By the new, and by the old.
    left_out: tuple[str, ...] = ()

    @property
    def equivalent(self) -> bool | None:
        if self.stricter or self.looser:
            return False
        return None if self.relation is None else True

    @property
    def relation(self) -> Relation | None:
        return _RELATIONS[self.stricter, self.looser][0]

    @property
    def ok(self) -> bool:
        return self.equivalent is True

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        return {
            "equivalent": self.equivalent,
            "relation": self.relation,
            "only_old": as_json(self.only_old),
            "only_new": as_json(self.only_new),
            "limits": list(self.limits),
        } | ({"left_out": list(self.left_out)} if self.left_out else {})

    def __str__(self) -> str:
        lines = [_RELATIONS[self.stricter, self.looser][1], *_bullets(self.limits)]
        if self.left_out:
            lines.append(f"Data set rules are not compared: {listed(map(named, self.left_out))}.")
        sides = [("old", self.only_old, self.new), ("new", self.only_new, self.old)]
        for (side, pair, refuser), why in zip(sides, self.refusals, strict=True):
            if pair is not None:
                lines += ["", f"Only the {side} rules accept this pair:"]
                lines += [f"  {refuser.command(pair)}", textwrap.indent(why, "  ")]
        return "\n".join(lines)


def _bullets(limits: Sequence[str]) -> list[str]:
    return [f"  - {limit}" for limit in limits]


@dataclass(frozen=True)
class Finding:
    """One fault of a rule file, or a question about it that was left open.

    Attributes
    ----------
    kind : str
        Such as "contradiction", "gap" or "redundant".
    severity : {"error", "warning", "note"}
    rules : tuple of str
        The rules that it is about.
    message, file : str
    line, column : int
    witness : dict or None
        Values that show it.
    included_by : str or None
        The file that was linted, where `file` is one that it includes.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> [(finding.kind, finding.rules) for finding in rules.lint()]
    [('gap', ('cap',))]
    """

    kind: str
    rules: tuple[str, ...]
    message: str
    file: str
    line: int
    column: int
    witness: dict[str, Any] | None = None
    name: str | None = None  # What is unused, or the output of a dead label.
    label: Any = None  # The dead label.
    length: int | None = None  # Of the sequence outputs for which a gap has no y.
    flags: tuple[str, ...] = ()  # What `reqlang check` needs besides the witness.
    included_by: str | None = None  # The file that was linted, if it is not `file`.

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.kind]

    @property
    def command(self) -> str | None:
        """The `reqlang check` line that shows the witness."""
        path = self.included_by or self.file
        return None if self.witness is None else check_command(path, self.witness, self.flags)

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        hidden = ("flags",) if self.included_by else ("flags", "included_by")
        fields = {name: as_json(value) for name, value in vars(self).items() if name not in hidden}
        derived = {"rules": list(self.rules), "command": self.command}
        return {"kind": self.kind, "severity": self.severity, **fields, **derived}

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}"
        text = printable(f"{place}: {self.severity}: {self.message} [{self.kind}]")
        if self.included_by is not None:
            text += printable(f"\n    as included by {self.included_by}")
        return text if self.command is None else f"{text}\n    {self.command}"


def check_command(
    rules_path: str | os.PathLike[str], values: Mapping[str, object], flags: Sequence[str] = ()
) -> str:
    """The shell line that asks about these values. `flags` are further words, such as `--table`."""
    empty = [word for name, value in values.items() if value == "" for word in ("--empty", name)]
    pairs = [f"{name}={_cell(value)}" for name, value in values.items() if value != ""]
    words = [os.fspath(rules_path), *pairs]
    if any(word.startswith("-") for word in words):
        words = [*flags, *empty, "--", *words]
    else:
        words += [*empty, *flags]
    return " ".join(["reqlang check", *map(_shell_word, words)])


def _cell(value: object) -> str:
    plain = as_json(value)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).removesuffix(".0")


def _shell_word(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    spelt = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in data)
    return f"$'{''.join(spelt)}'"
