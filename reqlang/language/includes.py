"""Joins a rule file and those that it includes into one list of statements."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import TypeAlias

from reqlang.errors import DataError
from reqlang.language.error_log import ErrorLog, syntax_errors
from reqlang_grammar import Source, Sources, Span, as_code, decode, parse, tree
from reqlang_grammar.lexer import sizes
from reqlang_grammar.limits import MAX_BYTES, MAX_FILES, MAX_INCLUDE_DEPTH, MAX_RULES, MAX_TOKENS

# From a file and a path written in it to the file meant, or `DataError`. One file has one name.
Resolver: TypeAlias = Callable[[Source, str], Source]
_Named: TypeAlias = tree.Let | tree.Rule

_LIMITS = {
    f"{MAX_BYTES // 2**20} MB": MAX_BYTES,
    f"{MAX_TOKENS:,} words, numbers and signs": MAX_TOKENS,
    f"{MAX_RULES:,} rules": MAX_RULES,
}


@dataclass(frozen=True)
class ParsedFiles:
    """A file and all that it includes. Spans are those of `sources`."""

    sources: Sources
    statements: list[tuple[str, tree.Statement]]  # With its file, each where it is included.
    includes: dict[str, set[str]]  # What each file includes, directly or not.

    def joined(self) -> tree.File:
        """With each override in its place, and the examples of the first file alone."""
        errors, root = ErrorLog(self.sources), self.sources.root.name
        replacing = _Overrides(self, errors).replacements()
        errors.raise_if_any()
        kept = (
            replacing.get(statement.span, statement)
            for file, statement in self.statements
            if not getattr(statement, "override", False)
            and (file == root or not isinstance(statement, tree.Example))
        )
        return tree.File(tuple(kept))


def decode_source(data: bytes, name: str) -> Source:
    """A file's bytes as text. Raises `RuleError`."""
    with syntax_errors():
        return decode(data, name)


def parse_files(root: Source, resolve: Resolver | None) -> ParsedFiles:
    """Raises `RuleError` at the first file that cannot be read or parsed."""
    reader = _IncludeReader(root, resolve)
    statements = list(reader.read(root))
    return ParsedFiles(reader.sources, statements, reader.includes)


class _IncludeReader:
    def __init__(self, root: Source, resolve: Resolver | None) -> None:
        self.sources = Sources(root)
        self.includes: dict[str, set[str]] = {}
        self._resolve, self._errors = resolve, ErrorLog(self.sources)
        self._open: list[str] = []  # The chain of includes that is being read.
        self._sizes: tuple[int, ...] = ()  # Of all the files so far, in the order of `_LIMITS`.

    def read(self, source: Source) -> Iterator[tuple[str, tree.Statement]]:
        with syntax_errors():
            file = parse(source, self.sources.start_of(source))
        includes = self.includes[source.name] = set()
        self._open.append(source.name)
        for statement in file.statements:
            if not isinstance(statement, tree.Include):
                yield source.name, statement
                continue
            included = self._included(source, statement.path)
            if included.name not in self.includes:
                self._add_within_limits(included, statement.path.span)
                yield from self.read(included)
            self.sources.links[source.name, statement.path.text] = included
            includes |= {included.name, *self.includes[included.name]}
        self._open.pop()

    def _included(self, source: Source, path: tree.String) -> Source:
        if self._resolve is None:
            message = "rules given as text include no file"
            self._errors.stop(message, path.span, "save them in a file, and call `load`")
        if PureWindowsPath(path.text).anchor or not path.text.endswith(".req"):
            message = "`include` takes a relative path that ends in `.req`"
            self._errors.stop(message, path.span, 'write it as in `include "../base.req"`')
        try:
            included = self._resolve(source, path.text)
        except DataError as error:
            self._errors.stop(str(error), path.span)
        if included.name in self._open:
            cycle = [*self._open[self._open.index(included.name) :], included.name]
            help = "move what the files share into one that includes none of them"
            self._errors.stop(f"the includes form a cycle: {' -> '.join(cycle)}", path.span, help)
        return included

    def _add_within_limits(self, included: Source, span: Span) -> None:
        if len(self._open) > MAX_INCLUDE_DEPTH:
            message = f"includes are nested deeper than the limit of {MAX_INCLUDE_DEPTH}"
            self._errors.stop(message, span)
        before = self._sizes or sizes(self.sources.root.text)
        self._sizes = tuple(map(operator.add, before, sizes(included.text)))
        for (limit, most), size in zip(_LIMITS.items(), self._sizes, strict=True):
            if size > most:
                self._errors.stop(f"with this file, the files are past the limit of {limit}", span)
        if len(self.includes) == MAX_FILES:
            self._errors.stop(f"there are more than the limit of {MAX_FILES:,} files", span)
        self.sources.add(included)


class _Overrides:
    """Matches each `override` with the statement that it replaces."""

    def __init__(self, parsed: ParsedFiles, errors: ErrorLog) -> None:
        self._includes, self._errors = parsed.includes, errors
        self._originals: dict[str, list[tuple[str, _Named]]] = defaultdict(list)
        self._overrides: list[tuple[str, _Named]] = []
        for file, each in parsed.statements:
            if isinstance(each, _Named) and each.override:
                self._overrides.append((file, each))
            elif isinstance(each, _Named) and len(self._includes) > 1:
                self._originals[each.name.text].append((file, each))

    def replacements(self) -> dict[Span, _Named]:
        """What stands in the place of each statement that is overridden, by its span."""
        self._report_clashes()
        by_original: dict[Span, dict[str, _Named]] = defaultdict(dict)
        for file, override in self._overrides:
            if original := self._original(file, override):
                first = by_original[original.span].setdefault(file, override)
                if first is not override:
                    self._report(override, "is overridden twice", first)
        return {span: self._outermost(by_file) for span, by_file in by_original.items()}

    def _inherited(self, file: str, name: str) -> list[_Named]:
        return [
            each for home, each in self._originals.get(name, ()) if home in self._includes[file]
        ]

    def _report_clashes(self) -> None:
        for name, same in self._originals.items():
            for file, later in same if 1 < len(same) <= MAX_FILES else ():
                for first in self._inherited(file, name):
                    if _kind(first) == _kind(later) != "assume":
                        advice = f"; write `override {_kind(later)}` to replace it"
                        self._report(later, "is declared twice", first, advice)

    def _original(self, file: str, override: _Named) -> _Named | None:
        name, kind = override.name, _kind(override)
        inherited = self._inherited(file, name.text)
        if same := [each for each in inherited if _kind(each) == kind]:
            return same[0]
        if inherited:
            where = self._errors.where(inherited[0].span, name.span)
            help: str | None = f"it is declared with `{_kind(inherited[0])}` on {where}"
        elif self._includes[file]:
            names = (
                text for text in self._originals if kind in map(_kind, self._inherited(file, text))
            )
            help = self._errors.did_you_mean(name.text, names) or "remove `override` to add one"
        else:
            help = "`include` the file that has it, or remove `override`"
        message = f"no included file has a `{kind}` named {as_code(name.text)} to override"
        self._errors.report(message, name.span, help)
        return None

    def _outermost(self, by_file: dict[str, _Named]) -> _Named:
        """That of the file that includes all the others. The order of includes never decides."""
        inner = set[str]().union(*(self._includes[file] for file in by_file))
        first, *others = (each for file, each in by_file.items() if file not in inner)
        for other in others:
            advice = "; override it again in a file that includes both"
            self._report(other, "is overridden by two files", first, advice)
        return first

    def _report(self, later: _Named, fault: str, first: _Named, advice: str = "") -> None:
        name = later.name
        help = f"the first is on {self._errors.where(first.name.span, name.span)}{advice}"
        self._errors.report(f"{as_code(name.text)} {fault}", name.span, help)


def _kind(statement: _Named) -> str:
    if isinstance(statement, tree.Let):
        return "let"
    return f"dataset {statement.word}" if statement.dataset else statement.word
