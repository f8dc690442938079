"""Rule files as an editor has them: unsaved, half typed, and with its own count of columns."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import PositionCodec

from reqlang.errors import ReqlangError
from reqlang.io.rule_files import read_bytes
from reqlang.io.rule_folders import borrows_names, rule_files_under
from reqlang.language.includes import decode_source
from reqlang_grammar import Source, Span, SyntaxFault, parse, tree
from reqlang_grammar.names import STATEMENT_WORDS
from reqlang_solvers.lazy import cached_property

# These words are names too, as in `type: text` or `output in {a, b}`.
_STATEMENT = re.compile(
    rf"""^[ \t]*(?:{"|".join(STATEMENT_WORDS)})[ \t]+(?!(?:in|is|not|and|or)\b)[\w`"']""",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class Document:
    """One version of a file. Offsets are into `source.text`, whose lines are the protocol's."""

    uri: str
    text: str
    codec: PositionCodec
    version: int | None = None  # A file that is not open has none.

    @cached_property
    def path(self) -> Path | None:
        """An untitled buffer has none."""
        return path_of(self.uri)

    @cached_property
    def source(self) -> Source:
        return Source(self.uri if self.path is None else str(self.path), self.text)

    @cached_property
    def parsed(self) -> tree.File | None:
        return try_parse(self.source.text)

    @cached_property
    def statements(self) -> tuple[tree.Statement, ...]:
        """Those that parse."""
        text = self.source.text
        file = self.parsed or try_parse(
            "".join(_parsable_lines(text[a:b]) for a, b in self.pieces())
        )
        return () if file is None else file.statements

    def pieces(self) -> Iterator[Span]:
        """The text, cut before each line that seems to start a statement."""
        text = self.source.text
        cuts = [0, *(match.start() for match in _STATEMENT.finditer(text)), len(text)]
        return (Span(*ends) for ends in pairwise(cuts))

    def edited(self, spans: Iterable[Span], new: str) -> Document:
        """With `new` in place of each span."""
        ends = [0, *(end for span in sorted(spans) for end in span), None]
        kept = (self.source.text[a:b] for a, b in zip(ends[::2], ends[1::2], strict=True))
        return replace(self, text=self._bom + new.join(kept))

    def offset(self, position: types.Position) -> int:
        offset, end = self.source.line_span(self.source.offset(position.line + 1))
        if position.line >= self.source.position(end)[0]:  # The text has no such line.
            return end
        left = position.character - self._bom_units(position.line)
        for character in self.source.text[offset:end]:
            left -= self.codec.client_num_units(character)
            if left < 0:
                break
            offset += 1
        return offset

    def range(self, span: Span) -> types.Range:
        return types.Range(self._position(span.start), self._position(span.end))

    def _position(self, offset: int) -> types.Position:
        line, column = self.source.position(offset)
        units = self.codec.client_num_units(self.source.text[offset - column + 1 : offset])
        return types.Position(line - 1, self._bom_units(line - 1) + units)

    def _bom_units(self, line: int) -> int:
        """The editor counts a byte order mark if it sent one."""
        return 0 if line else self.codec.client_num_units(self._bom)

    @cached_property
    def _bom(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip("\ufeff"))]


class Folders:
    """The workspace's folders. Each is listed once, since that is too slow for every keystroke."""

    def __init__(self, paths: Iterable[Path] = ()) -> None:
        self.paths = sorted(paths)
        self._listed: dict[Path, list[Path]] = {}

    def rule_files_near(self, document: Document) -> Iterator[Path]:
        """Those of the workspace, or with no workspace, those of the document's own folder."""
        for folder in self.paths or ([document.path.parent] if document.path else []):
            if folder not in self._listed:
                self._listed[folder] = list(rule_files_under(folder))
            yield from self._listed[folder]


class Files:
    """The open documents, and behind them the disk. It reads a file once, so it serves one job."""

    def __init__(
        self, documents: Iterable[Document], codec: PositionCodec, folders: Folders
    ) -> None:
        self.open = list(documents)
        self.folders = folders
        self.sought: set[Path | None] = set()  # Those that do not exist too.
        self._codec = codec
        self._known: dict[Path | None, Document | None] = {each.path: each for each in self.open}

    def having(self, documents: Iterable[Document]) -> Files:
        """With these in place of their other versions."""
        return Files([*self.open, *documents], self._codec, self.folders)

    def at(self, path: Path) -> Document | None:
        with suppress(ReqlangError, ValueError):
            real = Path(os.path.realpath(path))
            self.sought.add(real)
            if real not in self._known and os.path.isfile(real):
                text = decode_source(read_bytes(real), str(real)).text
                self._known[real] = _unopened(real.as_uri(), text, self._codec)
            return self._known.get(real)
        return None

    def included(self, document: Document, include: tree.Include) -> Document | None:
        if document.path is None or not include.path.text.endswith(".req"):
            return None
        return self.at(document.path.parent / include.path.text)

    def tree_of(self, root: Document) -> list[Document]:
        """The root and all that it includes, each after its own includes."""
        ordered, seen = [], {root.path}

        def visit(document: Document) -> None:
            for statement in document.statements:
                if isinstance(statement, tree.Include):
                    child = self.included(document, statement)
                    if child is not None and child.path not in seen:
                        seen.add(child.path)
                        visit(child)
            ordered.append(document)

        visit(root)
        return ordered

    def possible_includers(self, document: Document) -> list[Document]:
        """The other files with an `include`: those that are open, or in the workspace."""
        on_disk = filter(None, map(self.at, self.folders.rule_files_near(document)))
        nearby = dict.fromkeys([*self.open, *on_disk])
        return [each for each in nearby if each is not document and "include" in each.text]

    def includers_of_fragment(self, document: Document) -> list[Document]:
        """The outermost files that include a fragment, and none for any other file.

        A fragment uses names that those files declare, so it can be checked only as a part of them.
        """
        trees = {each: self.tree_of(each) for each in self.possible_includers(document)}
        including = {root: files for root, files in trees.items() if document in files}
        inner = {each for files in including.values() for each in files[:-1]}
        outermost = [root for root in including if root not in inner]
        own = _statements(self.tree_of(document))
        theirs = (_statements(including[root]) for root in outermost)
        return outermost if outermost and borrows_names(own, theirs) else []


def _statements(documents: Iterable[Document]) -> list[tree.Statement]:
    return [statement for document in documents for statement in document.statements]


def path_of(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return None if path is None else Path(os.path.realpath(path))


@lru_cache(maxsize=64)
def _unopened(uri: str, text: str, codec: PositionCodec) -> Document:
    """Kept so that each keystroke does not parse the included files again."""
    return Document(uri, text, codec)


def try_parse(text: str) -> tree.File | None:
    try:
        return parse(Source("", text))
    except SyntaxFault:
        return None


def _parsable_lines(piece: str) -> str:
    """The first lines that parse, and blanks in place of the rest."""
    kept = piece
    while True:
        try:
            parse(Source("", kept))
        except SyntaxFault as fault:
            last = min(fault.diagnostic.span.start, len(kept.rstrip()) - 1)
            kept = kept[: kept.rfind("\n", 0, max(last, 0)) + 1]
        else:
            return kept + "\n" * (len(piece) - len(kept))
