"""Which column of a file a declared name means."""

from __future__ import annotations

from collections.abc import Callable, Container
from dataclasses import dataclass

from reqlang.data.cells import Cells
from reqlang.data.column_sources import ColumnSource, near_match
from reqlang.data.values import composed, folded
from reqlang.errors import DataError
from reqlang.io.options import OptionError
from reqlang.io.sources import FileInfo
from reqlang.language.types import Type
from reqlang.wording import counted, escaped, listed, named, quoted
from reqlang_solvers.lazy import cached_property


def _loose(name: str) -> str:
    return folded(name.replace("-", "_"))


def _grouped(names: list[str], key: Callable[[str], object]) -> dict[object, list[int]]:
    groups: dict[object, list[int]] = {}
    for position, name in enumerate(names):
        groups.setdefault(key(name), []).append(position)
    return groups


@dataclass(frozen=True, eq=False)
class Headers:
    """Matches declared names to a file's headers: by `--column`, exactly, or else loosely."""

    info: FileInfo
    declared: frozenset[str] = frozenset()

    @cached_property
    def _exact(self) -> dict[object, list[int]]:
        return _grouped(self.info.names, lambda name: composed(name.strip()))

    @cached_property
    def _alike(self) -> dict[object, list[int]]:
        return _grouped(self.info.names, _loose)

    @cached_property
    def _taken(self) -> set[int]:
        """The columns that some declared name means beyond doubt."""
        return {at for name in self.declared for at in self._surely(name)}

    def candidates(self, name: str) -> list[int]:
        if positions := self._surely(name):
            return positions
        return [at for at in self._alike.get(_loose(name), []) if at not in self._taken]

    def has(self, name: str) -> bool:
        return bool(self.candidates(name))

    def position(self, name: str) -> int:
        first, *others = self.candidates(name)
        title, names = self.info.title, self.info.names
        way = (
            f"rename one, or pass --column {escaped(name)}={first + 1} "
            f"(in Python, columns={{{quoted(name)}: {first + 1}}})"
        )
        if others:
            raise OptionError(
                f"{title} has the column {named(name)} more than once "
                f"(columns {first + 1} and {others[0] + 1}); {way}"
            )
        if not self._surely(name):
            for rival in sorted(self.declared - {name}):
                if _loose(rival) == _loose(name) and not self._surely(rival):
                    raise OptionError(
                        f"{title} has the column {named(names[first])}, which may be "
                        f"{named(name)} or {named(rival)}; {way}"
                    )
        return first

    def note(self, name: str) -> str | None:
        if self._surely(name):
            return None
        header = self.info.names[self.position(name)].strip()
        return f"the column {named(header)} was taken for {named(name)}"

    def near_match(self, name: str, used: Container[int]) -> str:
        spare = tuple(header for at, header in enumerate(self.info.names) if at not in used)
        return near_match(name, spare)

    def line_with(self, name: str) -> int | None:
        """Another row near the top that has this name."""
        rows = self.info.nearby
        return next((line for line, cells in rows if _loose(name) in map(_loose, cells)), None)

    def _surely(self, name: str) -> list[int]:
        asked = (self.info.options.columns or {}).get(name)
        if asked is None:
            return self._exact.get(composed(name.strip()), [])
        names = self.info.names
        header = asked.strip() if isinstance(asked, str) else None
        if header and (found := self._exact.get(composed(header), self._alike.get(_loose(header)))):
            return found
        digits = str(asked)
        if digits.isdecimal() and len(digits) < 10 and 1 <= int(digits) <= len(names):
            return [int(digits) - 1]
        raise DataError(
            f"{self.info.title} has no column {named(asked)}, which --column gives for "
            f"{named(name)}; it has {counted(len(names), 'column')}: {listed(map(named, names))}"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FileColumns(ColumnSource):
    """A header may differ from a name in case and punctuation, if only one can be meant."""

    headers: Headers
    add_note: Callable[[str], None]

    def has(self, name: str) -> bool:
        return self.headers.has(name)

    def get(self, name: str, kind: Type) -> Cells:
        position = self.headers.position(name)
        if note := self.headers.note(name):
            self.add_note(note)
        return self.cells(position, kind)
