"""What a report is about, and when it was made."""

from __future__ import annotations

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from reqlang.language.program import Program


@dataclass(frozen=True)
class Run:
    rules: str  # The rule file, as it was named.
    sha256: str
    data: tuple[str, ...]  # The files, as they were named. Data in memory has no name.
    time: datetime.datetime  # When it started, in UTC.
    left_out: tuple[str, ...] = ()  # The file's data set rules, if it was loaded without them.
    files: tuple[tuple[str, str], ...] = ()  # Each with its own hash, if there are several.

    @classmethod
    def starting(cls, program: Program, data: Iterable[str] = ()) -> Run:
        now = datetime.datetime.now(datetime.UTC)
        sources = program.sources
        files = tuple((file.name, file.sha256) for file in sources.files) if sources.links else ()
        return cls(sources.root.name, program.sha256, tuple(data), now, program.left_out, files)

    def followed_by(self, later: Run) -> Run | None:
        """`None` if no one rule file can be named for both."""
        if self.sha256 != later.sha256:
            return None
        return replace(self, data=self.data + later.data, time=min(self.time, later.time))

    def to_dict(self) -> dict[str, Any]:
        files = [{"file": name, "sha256": sha256} for name, sha256 in self.files]
        return {
            "rules": self.rules,
            "sha256": self.sha256,
            **({"files": files} if files else {}),
            "data": list(self.data),
            "time": self.time.isoformat(timespec="microseconds"),
            "left_out": list(self.left_out),
        }
