"""What `lint`, `prove` and `diff` return. Importing this loads no solver."""

from __future__ import annotations

import json
import os
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from reqlang.data.json_output import as_json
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
    "unused_ignore": "note",
    "undecided": "note",
}

DiffRelation: TypeAlias = Literal["stricter", "looser", "both", "neither"]

RELATIONS: dict[tuple[bool | None, bool | None], tuple[DiffRelation | None, str]] = {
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
    key_values : tuple of str
        The few values of the counterexample that decide the claim, each as `name = value`.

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
    limits: tuple[str, ...]
    origin: Origin = field(repr=False)
    remark: str = field(default="", repr=False)
    key_values: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether the claim is proved. It is false if that is undecided."""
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
            "key_values": list(self.key_values),
            "command": None if case is None else self.origin.command(case),
            "limits": list(self.limits),
        }

    def __str__(self) -> str:
        if self.counterexample is not None:
            command = self.origin.command(self.counterexample)
            head = f"Not true: the rules accept this pair, and {self.remark}"
            return "\n".join([head, *_witness_lines(self.key_values, command, "  ")])
        if self.holds:
            proved = "Proved: the claim is true for every pair that the rules accept."
            return f"{proved} {self.remark}".rstrip()
        return "\n".join(["Undecided: no counterexample, and no proof.", *_bullets(self.limits)])


@dataclass(frozen=True)
class RuleWitness:
    """A pair that one version of a rule allows, and the other does not."""

    values: dict[str, Any]
    key_values: tuple[str, ...]


@dataclass(frozen=True)
class RuleChange:
    """What an edit did to one rule, assumption or warning, judged alone."""

    name: str
    kind: str
    change: str  # "added", "removed", "stricter", "looser", "both" or "undecided".
    dataset: bool = False
    renamed: bool = False  # It was added or removed only in that it has another name.
    only_old: RuleWitness | None = None
    only_new: RuleWitness | None = None
    limits: tuple[str, ...] = ()

    @property
    def effect(self) -> DiffRelation | None:
        """What it does to the verdict on a data set, beyond the pairs that are accepted."""
        if not self.dataset or self.renamed or self.kind == "warning":
            return "neither"
        effects: dict[str, DiffRelation] = {"added": "stricter", "removed": "looser"}
        return effects.get(self.change)

    def to_dict(self, old: Origin, new: Origin) -> dict[str, Any]:
        def shown(witness: RuleWitness | None, refuser: Origin) -> dict[str, Any] | None:
            if witness is None:
                return None
            return {
                "key_values": list(witness.key_values),
                "values": as_json(witness.values),
                "command": refuser.command(witness.values),
            }

        return vars(self) | {
            "only_old": shown(self.only_old, new),
            "only_new": shown(self.only_new, old),
            "limits": list(self.limits),
        }

    def lines(self, old: Origin, new: Origin) -> list[str]:
        word = "both stricter and looser" if self.change == "both" else self.change
        head = f"{'data set ' * self.dataset}{self.kind} {named(self.name)}: {word}"
        if not (self.only_old or self.only_new or self.limits or self.dataset):
            head += ", and always true"
        lines = [head, *_bullets(self.limits)]
        now, before = ("now fails", "no longer fails")
        if self.kind == "warning":
            now, before = ("is now raised", "is no longer raised")
        for witness, refuser, verb in ((self.only_old, new, now), (self.only_new, old, before)):
            if witness is not None:
                lines.append(
                    printable(f"  {verb} for {listed(witness.key_values or ['any pair'])}")
                )
                lines.append(f"    {refuser.command(witness.values)}")
        return lines


@dataclass(frozen=True)
class OtherChange:
    """An edit that is not to a rule's meaning, such as to a declaration or a name."""

    text: str
    effect: DiffRelation = "neither"  # As a `RuleChange`'s.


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
        The data set rules of both sides, which play no part in `relation`.
    rules : dict
        For each rule, assumption or warning that changed, judged alone: "added", "removed",
        "stricter", "looser", "both" or "undecided".
    rule_changes : tuple
        The same, each with its `name`, `change`, `limits`, and the witnesses `only_old` and
        `only_new`, which have `values` and `key_values`.
    other_changes : tuple
        Each has a `text`, about a declaration, a name, a message, a `tolerate` or a `repair`.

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
    limits: tuple[str, ...]
    old: Origin = field(repr=False)
    new: Origin = field(repr=False)
    refusals: tuple[str, str] = field(default=("", ""), repr=False)  # By the new, and by the old.
    left_out: tuple[str, ...] = ()
    rule_changes: tuple[RuleChange, ...] = field(default=(), repr=False)
    other_changes: tuple[OtherChange, ...] = field(default=(), repr=False)
    allowed: DiffRelation = field(default="neither", repr=False)  # Only `--allow` sets it.

    @property
    def rules(self) -> dict[str, str]:
        """How each rule, assumption or warning that changed did so, by name."""
        return {change.name: change.change for change in self.rule_changes}

    @property
    def equivalent(self) -> bool | None:
        """Whether both sides accept the same pairs. `None` is undecided."""
        if self.stricter or self.looser:
            return False
        return None if self.relation is None else True

    @property
    def relation(self) -> DiffRelation | None:
        """Whether the new rules are stricter, looser, both or neither. `None` is undecided."""
        return RELATIONS[self.stricter, self.looser][0]

    @property
    def ok(self) -> bool:
        """Whether the edit is proved to have no effect, or only the one that `--allow` names."""
        return self.relation in ("neither", self.allowed) and self._effects <= {self.allowed}

    @property
    def _effects(self) -> set[DiffRelation | None]:
        effects = [c.effect for c in self.rule_changes] + [c.effect for c in self.other_changes]
        return set(effects) - {"neither"}

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        return {
            "equivalent": self.equivalent,
            "relation": self.relation,
            "only_old": as_json(self.only_old),
            "only_new": as_json(self.only_new),
            "limits": list(self.limits),
            "rules": self.rules,
            "rule_changes": [change.to_dict(self.old, self.new) for change in self.rule_changes],
            "other_changes": [change.text for change in self.other_changes],
        } | ({"left_out": list(self.left_out)} if self.left_out else {})

    def __str__(self) -> str:
        lines = [RELATIONS[self.stricter, self.looser][1], *_bullets(self.limits)]
        if self.left_out:
            lines.append(f"Data set rules are not compared: {listed(map(named, self.left_out))}.")
        if self._effects:
            lines.append("A data set rule or a `tolerate` changed, so the verdict on data may too.")
        if changes := [change for change in self.rule_changes if not change.renamed]:
            lines += ["", "Each rule, judged alone:"]
            lines += [f"  {line}" for each in changes for line in each.lines(self.old, self.new)]
        if self.other_changes:
            lines += ["", "Other changes:", *_bullets([each.text for each in self.other_changes])]
        sides = [("old", "new", self.only_old, self.new), ("new", "old", self.only_new, self.old)]
        for (side, other, pair, refuser), why in zip(sides, self.refusals, strict=True):
            if pair is not None:
                lines += ["", f"Only the {side} rules accept this pair:"]
                refusal = f"Under the {other} rules it is {why}"
                lines += [textwrap.indent(refusal, "  "), f"  {refuser.command(pair)}"]
        return "\n".join(lines)


def _witness_lines(key_values: Sequence[str], command: str, indent: str) -> list[str]:
    lead = [printable(f"for {listed(key_values)}")] if key_values else []
    return [indent + line for line in [*lead, command]]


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
    key_values : tuple of str
        The few values of the witness that decide it, each as `name = value`.
    silenced : bool
        Whether a `# lint: ignore` comment covers it.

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
    key_values: tuple[str, ...] = ()
    silenced: bool = False

    @property
    def severity(self) -> Severity:
        """How grave its kind is: "error", "warning" or "note"."""
        return SEVERITIES[self.kind]

    @property
    def command(self) -> str | None:
        """The `reqlang check` line that shows the witness."""
        path = self.included_by or self.file
        return None if self.witness is None else check_command(path, self.witness, self.flags)

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        hidden = ["flags", *(n for n in ("included_by", "silenced") if not getattr(self, n))]
        fields = {name: as_json(value) for name, value in vars(self).items() if name not in hidden}
        derived = {
            "rules": list(self.rules),
            "key_values": list(self.key_values),
            "command": self.command,
        }
        return {"kind": self.kind, "severity": self.severity, **fields, **derived}

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}"
        text = printable(f"{place}: {self.severity}: {self.message} [{self.kind}]")
        if self.included_by is not None:
            text += f"\n    as included by {printable(self.included_by)}"
        if self.command is None:
            return text
        return "\n".join([text, *_witness_lines(self.key_values, self.command, "    ")])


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
