"""The protocol's messages, and when each file is checked again."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from reqlang.lsp import diagnostics, lookup, rename
from reqlang.lsp.documents import Document, Files, Folders, path_of
from reqlang_grammar import Span, SyntaxFault, format_source

_PAUSE = 0.05  # Seconds without a keystroke before a file is checked.


@dataclass
class _Check:
    """The latest check of one document."""

    lint: bool
    task: asyncio.Task[None] = field(init=False)
    # The files that its result depends on. Until the document is known to load alone, any file
    # may matter, since any may include it.
    paths: set[Path | None] | None = None


class Server(LanguageServer):
    """Holds the open documents, and checks each in the background when it changes."""

    def __init__(self) -> None:
        # Whole texts, since pygls would apply an edit by Python's lines, which also end at U+2028.
        super().__init__("reqlang", version("reqlang"), types.TextDocumentSyncKind.Full)
        self.documents: dict[str, Document] = {}
        self.was_shut_down = False
        self._folders = Folders()
        self._checks: dict[str, _Check] = {}

    def files(self) -> Files:
        return Files(self.documents.values(), self.workspace.position_codec, self._folders)

    def refresh_folders(self) -> None:
        """Forget which rule files the workspace has, since some may have come or gone."""
        uris = [self.workspace.root_uri, *self.workspace.folders]
        self._folders = Folders({path for uri in uris if uri and (path := path_of(uri))})

    def document(self, uri: str) -> Document:
        if uri not in self.documents:
            raise JsonRpcException(f"{uri} is not open", types.LSPErrorCodes.RequestFailed)
        return self.documents[uri]

    def place(self, uri: str, position: types.Position) -> tuple[Files, Document, int]:
        document = self.document(uri)
        return self.files(), document, document.offset(position)

    def changed(self, uri: str, lint: bool = False) -> None:
        """Check a file again, and the open ones whose errors may depend on it."""
        held = self.workspace.get_text_document(uri)
        if held.version is not None:  # It is open.
            self.documents[uri] = Document(uri, held.source, held.position_codec, held.version)
            self._start(uri, lint)
        path = path_of(uri)
        for other, check in list(self._checks.items()):
            if other != uri and check.paths is None:
                self._start(other, lint or check.lint)
            elif other != uri and path is not None and path in (check.paths or ()):
                self._start(other, lint)

    def forget(self, uri: str) -> None:
        self.documents.pop(uri, None)
        if check := self._checks.pop(uri, None):
            check.task.cancel()

    def _start(self, uri: str, lint: bool) -> None:
        if uri in self._checks:
            self._checks[uri].task.cancel()
        check = self._checks[uri] = _Check(lint)
        check.task = asyncio.create_task(self._run_check(self.documents[uri], check))

    async def _run_check(self, document: Document, check: _Check) -> None:
        await asyncio.sleep(_PAUSE)
        files = self.files()
        if found := await asyncio.to_thread(diagnostics.errors, files, document):
            found = await asyncio.to_thread(diagnostics.errors_in_context, files, document, found)
            self.publish(document.uri, found, document.version)
            return
        await asyncio.to_thread(files.tree_of, document)  # This notes each include in `sought`.
        check.paths = files.sought
        self.publish(document.uri, [], document.version)
        if check.lint and diagnostics.is_saved(files, document):
            found = await diagnostics.findings(files, document)
            if diagnostics.is_saved(files, document):
                self.publish(document.uri, found, document.version)

    def publish(self, uri: str, found: list[types.Diagnostic], version: int | None = None) -> None:
        self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))


server = Server()


def serve() -> bool:
    """Answer on standard input and output. Returns whether the client asked for the end."""
    protocol = sys.stdout.buffer
    with redirect_stdout(sys.stderr):
        server.start_io(stdout=protocol)
    return server.was_shut_down


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def _opened(params: types.DidOpenTextDocumentParams) -> None:
    server.refresh_folders()
    server.changed(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _edited(params: types.DidChangeTextDocumentParams) -> None:
    server.changed(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def _saved(params: types.DidSaveTextDocumentParams) -> None:
    server.refresh_folders()
    server.changed(params.text_document.uri, lint=True)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _closed(params: types.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.forget(uri)
    server.publish(uri, [])
    server.changed(uri)


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def _changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
    server.refresh_folders()
    for change in params.changes:
        if change.uri not in server.documents:
            server.changed(change.uri)


@server.feature(types.SHUTDOWN)
def _shut_down(params: None) -> None:
    server.was_shut_down = True
    for uri in list(server.documents):
        server.forget(uri)


@server.feature(types.TEXT_DOCUMENT_HOVER)
def _hover(params: types.HoverParams) -> types.Hover | None:
    return lookup.hover(*server.place(params.text_document.uri, params.position))


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(params: types.DefinitionParams) -> list[types.Location]:
    return lookup.definition(*server.place(params.text_document.uri, params.position))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=["."]))
def _completion(params: types.CompletionParams) -> list[types.CompletionItem]:
    return lookup.completions(*server.place(params.text_document.uri, params.position))


@server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
def _outline(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
    return lookup.outline(server.document(params.text_document.uri))


@server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(params: types.PrepareRenameParams) -> types.Range:
    with _refusals():
        use = rename.renamable(*server.place(params.text_document.uri, params.position))
    return use.document.range(use.name.span)


@server.feature(types.TEXT_DOCUMENT_RENAME)
def _rename(params: types.RenameParams) -> types.WorkspaceEdit:
    server.refresh_folders()
    place = server.place(params.text_document.uri, params.position)
    with _refusals():
        return rename.rename(*place, params.new_name)


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def _format(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    document = server.document(params.text_document.uri)
    try:
        text = format_source(document.source)
    except SyntaxFault:  # It is underlined already, and must not hold up a save.
        return None
    if text == document.source.text:
        return []
    ending = "\r\n" if "\r\n" in document.text else "\n"
    whole = document.range(Span(0, len(document.source.text)))
    return [types.TextEdit(whole, text.replace("\n", ending))]


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except rename.CannotRename as refusal:
        raise JsonRpcException(str(refusal), types.LSPErrorCodes.RequestFailed) from None
