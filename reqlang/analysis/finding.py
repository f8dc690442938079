"""What `lint` reports. Importing this loads no solver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from reqlang.analysis.witness import as_json, check_command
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
    "unused": "note",
    "undecided": "note",
}


@dataclass(frozen=True)
class Finding:
    """One fault of a rule file, or a question about it that was left open."""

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

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.kind]

    @property
    def command(self) -> str | None:
        """The `reqlang check` line that shows the witness."""
        return None if self.witness is None else check_command(self.file, self.witness, self.flags)

    def to_dict(self) -> dict[str, Any]:
        """Plain data, for JSON."""
        fields = {name: as_json(value) for name, value in vars(self).items() if name != "flags"}
        derived = {"rules": list(self.rules), "command": self.command}
        return {"kind": self.kind, "severity": self.severity, **fields, **derived}

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}:{self.column}"
        text = printable(f"{place}: {self.severity}: {self.message} [{self.kind}]")
        return text if self.command is None else f"{text}\n    {self.command}"
