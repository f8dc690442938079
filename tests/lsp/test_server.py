"""One real server and client serve these tests. `‸` marks the cursor."""

import asyncio
import itertools
import re
import sys
from pathlib import Path

import pytest
import pytest_asyncio
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.protocol import default_converter
from pygls.uris import to_fs_path
from pytest_lsp import LanguageClient

import reqlang

pytestmark = pytest.mark.asyncio(loop_scope="module")
VERSIONS = itertools.count(1)

BASE = """\
type Grade = {good, fair, poor}
table rates { code: text, rate: real }
input age: int in 0..120
input grade: Grade
input plan: row of rates
input order: {id: int, lines: seq of {sku: text, amount: real}}
output decision: {deny, approve}
output refund: {amount: real}
let cap = 100
let dear(line) = line.amount > cap
rule adult "Adults only": age >= 18
"""


def lines_of(text):
    return re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)


class Editor:
    """Counts columns by encoding the text, with none of the server's code."""

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.texts, self.versions, self.published = {}, {}, []

    def units(self, text):
        return len(text.encode("utf-16-le")) // 2

    def offset(self, text, position):
        lines = lines_of(text)
        line = lines[position.line]
        column = [self.units(line[:n]) for n in range(len(line) + 1)].index(position.character)
        return sum(map(len, lines[: position.line])) + column

    def text(self, uri):
        return self.texts[uri] if uri in self.texts else Path(to_fs_path(uri)).read_text()

    def under(self, uri, span):
        text = self.text(uri)
        return text[self.offset(text, span.start) : self.offset(text, span.end)]

    def applied(self, uri, edits):
        text = self.text(uri)
        ends = [[self.offset(text, end) for end in (e.range.start, e.range.end)] for e in edits]
        for (start, end), edit in reversed(list(zip(ends, edits, strict=True))):
            text = text[:start] + edit.new_text + text[end:]
        return text

    def write(self, name, text):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode())
        return (self.folder / name).as_uri()

    def type(self, marked, name="a.req"):
        """Returns the arguments of a request at the cursor."""
        uri = name if ":" in name else (self.folder / name).as_uri()
        text, version = marked.replace("‸", ""), next(VERSIONS)
        if uri in self.texts:
            document = types.VersionedTextDocumentIdentifier(version, uri)
            change = types.TextDocumentContentChangeWholeDocument(text)
            params = types.DidChangeTextDocumentParams(document, [change])
            self.client.text_document_did_change(params)
        else:
            item = types.TextDocumentItem(uri, "req", version, text)
            self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.uri, self.texts[uri], self.versions[uri] = uri, text, version
        before = lines_of(marked.partition("‸")[0])
        position = types.Position(len(before) - 1, self.units(before[-1]))
        return {"text_document": types.TextDocumentIdentifier(uri), "position": position}

    def save(self, text, name="a.req"):
        self.write(name, text)
        document = self.type(text, name)["text_document"]
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(document))

    async def diagnostics(self, uri=None):
        """The next that are published for the text as it is now."""
        uri = uri or self.uri
        async with asyncio.timeout(120):
            while True:
                params = await self.client.published.get()
                self.published.append(params)
                if (params.uri, params.version) == (uri, self.versions[uri]):
                    return list(params.diagnostics)

    async def hover(self, marked, name="a.req"):
        params = types.HoverParams(**self.type(marked, name))
        found = await self.client.text_document_hover_async(params)
        return found and "\n".join(found.contents.value.split("\n")[1:-1])

    async def complete(self, marked):
        params = types.CompletionParams(**self.type(marked))
        return {i.label: i for i in await self.client.text_document_completion_async(params)}

    async def definition(self, marked):
        params = types.DefinitionParams(**self.type(marked))
        (found,) = await self.client.text_document_definition_async(params)
        return Path(found.uri).name, found.range.start.line, self.under(found.uri, found.range)

    async def rename(self, marked, new, name="a.req"):
        params = types.RenameParams(**self.type(marked, name), new_name=new)
        edit = await self.client.text_document_rename_async(params)
        return {Path(uri).name: self.applied(uri, edits) for uri, edits in edit.changes.items()}

    async def format(self, text):
        document, options = self.type(text)["text_document"], types.FormattingOptions(4, True)
        params = types.DocumentFormattingParams(document, options)
        return self.applied(
            self.uri, await self.client.text_document_formatting_async(params) or []
        )


async def start(root):
    client = LanguageClient(converter_factory=default_converter)
    client.published = asyncio.Queue()  # It loses none of those that come together.
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
        lambda p: client.published.put_nowait(p)
    )
    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda p: client.messages.append(p))
    await client.start_io(sys.executable, "-m", "reqlang", "lsp")
    capabilities = types.ClientCapabilities()
    await client.initialize_session(types.InitializeParams(capabilities, root_uri=root.as_uri()))
    return client


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def session(tmp_path_factory):
    root = tmp_path_factory.mktemp("workspace")
    client = await start(root)
    yield client, root
    # The end must be prompt, even with a lint that no solver could finish.
    editor = Editor(client, root)
    editor.save("input a, b, c: int in 1..\nrule fermat: a ** 3 + b ** 3 != c ** 3\n")
    assert await editor.diagnostics() == []
    async with asyncio.timeout(20):
        await client.shutdown_session()
        await client.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def editor(session):
    client, root = session
    editor = Editor(client, root / f"é {next(VERSIONS)}")  # Its URI has escapes.
    editor.folder.mkdir()
    yield editor
    for uri in editor.texts:
        closed = types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri))
        client.text_document_did_close(closed)
    for path in editor.folder.rglob("*.req"):
        path.unlink()
    assert not client.messages  # The server reports its own faults there.


async def test_errors_come_with_their_help_and_go_when_corrected(editor):
    editor.type("input age: int\nrule a: agee > 1\nrule b: lenn(age) > 1", "untitled:Untitled-1")
    found = await editor.diagnostics()
    assert [editor.under(editor.uri, each.range) for each in found] == ["agee", "lenn"]
    assert found[0].message.endswith("\nhelp: did you mean `age`?")
    editor.type("input age: int\nexample e: {age: 1} breaks nothing", "untitled:Untitled-1")
    assert "there is no rule `nothing`" in (await editor.diagnostics())[0].message
    editor.type('include "b.req"', "untitled:Untitled-1")
    assert "save this file first" in (await editor.diagnostics())[0].message
    editor.type("", "untitled:Untitled-1")
    assert await editor.diagnostics() == []


@pytest.mark.parametrize(
    ("first", "ending"), [("", "\n"), ("# a\u2028b\x0cc\x85d\n", "\r\n"), ("\n", "\r")]
)
async def test_columns_are_the_protocols(editor, ending, first):
    text = f'\ufeff{first}input `😀`: int rule a "😀\u2028é": `😀‸` > wrong\n'.replace("\n", ending)
    assert await editor.hover(text) == "input `😀`: int"
    (error,) = await editor.diagnostics()
    assert editor.under(editor.uri, error.range) == "wrong"
    assert await editor.rename(text, "n") == {"a.req": re.sub("`😀‸?`", "n", text)}


async def test_a_table_needs_no_rows(editor):
    rules = 'rule a: plan == basic or plan in {"gold"} or plan.rate > sum(r.rate for r in rates)\n'
    editor.type(BASE + rules + "example e: {plan: basic, age: 1} breaks adult, a\n")
    assert await editor.diagnostics() == []
    editor.type(BASE + rules + "rule b: plan.rat > 1")
    (error,) = await editor.diagnostics()
    assert "has no column `rat`" in error.message


async def test_the_examples_have_no_errors(editor):
    for path in sorted((Path(__file__).parents[2] / "examples").rglob("*.req"))[:12]:
        editor.type(path.read_text(encoding="utf-8"), path.as_uri())
        assert await editor.diagnostics() == [], path


async def test_an_unsaved_included_file_counts(editor):
    base = editor.write("base.req", "input age: int")
    editor.type('include "base.req"\nrule a: age > 1')
    top = editor.uri
    assert await editor.diagnostics() == []
    editor.type("\ninput age: itn", "base.req")
    (error,) = await editor.diagnostics(top)
    assert editor.under(top, error.range) == '"base.req"'
    assert error.message.startswith("base.req:2: there is no type `itn`")
    assert editor.under(base, error.related_information[0].location.range) == "itn"


async def test_a_fragment_is_checked_as_a_part_of_the_files_that_include_it(editor):
    editor.write("top.req", 'input age: int\ninclude "lib/mid.req"\nrule own: wrong > 1')
    editor.write("other.req", 'input age: real\ninclude "lib/part.req"')
    editor.write("lib/mid.req", 'include "part.req"')

    async def underlined(text=None):
        if text:
            editor.type(text, "lib/part.req")
        part = (editor.folder / "lib/part.req").as_uri()
        return [editor.under(part, each.range) for each in await editor.diagnostics(part)]

    assert await underlined("rule adult: age >= 18") == []
    assert await underlined("rule adult: age >= 18 and agee < 99") == ["agee"]
    assert await underlined("rule adult: age >= 18 example e: {} passes") == ["age"]
    assert await underlined("rule adult: age >= 18") == []
    editor.type('input years: real\ninclude "lib/part.req"', "other.req")
    assert await underlined() == ["age"]


async def test_a_save_lints_and_an_edit_supersedes_it(editor):
    editor.save("input n: int\noutput y: {0..3}\nrule stale: y <= n\n")
    assert await editor.diagnostics() == []
    text = "input n: int in 0..9\noutput y: {0..3}\nrule fine: y <= n\nrule idle: n >= 0\n"
    editor.save(text)
    assert await editor.diagnostics() == []
    assert await editor.hover("input ‸m: int", "b.req") == "input m: int"
    found = await editor.diagnostics((editor.folder / "a.req").as_uri())
    expected = [(f.kind, f.line - 1) for f in reqlang.loads(text).lint()]
    assert [(each.code, each.range.start.line) for each in found] == expected == [("vacuous", 3)]
    assert not any("stale" in str(each.diagnostics) for each in editor.published)


@pytest.mark.parametrize("broken", ["", 'ru\nrule half: (age >\ninput "\n'])
@pytest.mark.parametrize(
    ("marked", "shown"),
    [
        ("rule r: a‸ge > 1", "input age: int in 0..120"),
        ("rule r: a‸ge > ", "input age: int in 0..120"),
        ("rule r: ‸grade == good", "input grade: Grade\ntype Grade = {good, fair, poor}"),
        ("rule r: grade == ‸good", "good in {good, fair, poor}"),
        ("rule r: plan.‸rate > 1", "rate: real"),
        ("rule r: forall l in order.lines: dear(‸l)", "l: {sku: text, amount: real}"),
        ("rule r: ‸round(cap) > 1", "round(a) or round(a, places)"),
        ("example e: {} breaks ‸adult", 'rule adult "Adults only": age >= 18'),
        ("# ‸age", None),
    ],
)
async def test_hover(editor, broken, marked, shown):
    assert await editor.hover(f"{BASE}{broken}{marked}\n{broken}") == shown


@pytest.mark.parametrize(
    ("marked", "labels"),
    [
        ("rule r: order.‸", "id lines"),
        ("rule r: abs(order.lines[0].a‸\nlet z = 1", "sku amount"),
        ("rule r: sum(l.‸ for l in order.lines) > 1", "sku amount"),
        ("rule r: forall l in order.lines where l.‸", "sku amount"),
        ("rule r: if plan.‸", "code rate"),
        ('rule r f"{order.‸}": true', "id lines"),
        ("repair ‸", "decision refund"),
        ("repair refund.‸", "amount"),
        ("example e: {grade: ‸", "good fair poor"),
        ("example e: {order: {lines: [{‸", "sku amount"),
        ("example e: {age: 1} breaks ‸", "adult"),
        ("override rule ‸", "adult"),
        ("override let ‸", "cap dear"),
        ("override ‸", "let rule warn dataset"),
        ("input x: row of ‸", "rates"),
        ("input ‸", ""),
        ('rule r "a‸": true', ""),
        ("rule r: true # ‸", ""),
    ],
)
async def test_completion(editor, marked, labels):
    editor.write("base.req", BASE)
    assert list(await editor.complete(f'include "base.req"\n{marked}')) == labels.split()


async def test_completion_of_values_types_and_statements(editor):
    found = await editor.complete(BASE + "rule r: exists k in 1..3: grade in {‸")
    assert {"good", "age", "k", "cap", "abs", "not"} <= found.keys()
    assert not {"deny", "line", "adult", "input"} & found.keys()
    assert {"Grade", "timestamp", "seq of"} <= (await editor.complete(BASE + "input x: ‸")).keys()
    assert {"rule", "include"} <= (await editor.complete(BASE + "ru‸")).keys()
    found = await editor.complete("input `net pay`: int\nrule r: `ne‸")
    assert editor.applied(editor.uri, [found["`net pay`"].text_edit]).endswith("r: `net pay`")


async def test_definition(editor):
    editor.write("lib/base.req", BASE)
    top = 'include "lib/base.req"\noverride let cap = 5\n'
    assert await editor.definition(top + "rule r: ‸age >") == ("base.req", 2, "age")
    assert await editor.definition(top + "rule r: ‸cap > 1") == ("a.req", 1, "cap")
    assert await editor.definition(top.replace("cap", "‸cap")) == ("base.req", 8, "cap")
    assert await editor.definition(top.replace("lib", "‸lib")) == ("base.req", 0, "")
    assert await editor.definition("rule r: ‸n > (\n\ninput n: int") == ("a.req", 2, "n")


async def test_outline(editor):
    params = types.DocumentSymbolParams(editor.type(BASE + "rule half:")["text_document"])
    found = await editor.client.text_document_document_symbol_async(params)
    names = "Grade rates age grade plan order decision refund cap dear adult"
    assert [each.name for each in found] == names.split()


@pytest.mark.parametrize("new", ["fresh", "`net pay`"])
@pytest.mark.parametrize(
    "text",
    [
        'input §: int  # n\nlet f(n) = n\nrule n f"n is {§}": forall n in 1..§: f(n) > 0',
        "input n: int\nlet f(§) = § + sum(n for n in 1..§)\nrule r: f(n) > n",
        "input §: int\ndataset rule r: sum(r.§ for r in rows) > previous(§)",
        "output §: {n: int}\nrepair §.n\nexample e: {§: {n: 1}} passes",
        "input a: {n: int}\noutput b: seq[2] of {§: int}\nlet f(p) = p.§\nrepair b.§\n"
        "rule r: f(b[0]) > a.n\nexample e: {a: {n: 1}, b: [{§: 1}, {§: 2}]} passes",
        "input n: int\nrule §: n > 0\nexample n: {n: 0} breaks §",
        "type § = {a, b}\ninput x: set of §\nrule r: forall v in §: v in x",
        "table § { k: int }\ninput x: row of §\nrule r: exists v in §: v.k > x.k",
        "output s: seq[2] of int\nrepair s weight § + 1 for §",
    ],
)
async def test_rename(editor, text, new):
    before, _, after = text.rpartition("§")
    marked = f"{before}‸n{after}".replace("§", "n")
    assert await editor.rename(marked, new.strip("`")) == {"a.req": text.replace("§", new)}


@pytest.mark.parametrize("word", ["if", "optional"])
async def test_a_keyword_gets_backticks_as_a_new_name(editor, word):
    found = await editor.rename("type ‸T = int\ninput x: T", word)
    assert found == {"a.req": f"type `{word}` = int\ninput x: `{word}`"}


async def test_rename_goes_up_and_down_the_includes(editor):
    files = {
        "base.req": "input n: int\nlet § = 1\nrule r: n > §",
        "a.req": 'include "lib/base.req"\nrule s: n < 9 * ‸§',
        "top.req": 'include "a.req"\noverride let § = 2',
        "sibling.req": 'include "lib/base.req"\nrule t: § > 0',
    }
    for name, text in files.items():
        editor.write("lib/" * (name == "base.req") + name, re.sub("‸?§", "cap", text))
    editor.write("apart.req", "let cap = 3")
    marked = files["a.req"].replace("§", "cap")
    expected = {name: re.sub("‸?§", "most", text) for name, text in files.items()}
    assert await editor.rename(marked, "most") == expected
    editor.write("top.req", 'include "a.req"\nlet most = 2')
    with pytest.raises(JsonRpcException, match=r"clash with a name in .*top\.req"):
        await editor.rename(marked, "most")


@pytest.mark.parametrize(
    ("marked", "new", "cause"),
    [
        ("input ‸a, b: int", "b", "clash"),
        ("input ‸a: int  rule r: forall i in 1..3: a > i", "i", "clash"),
        ("input a: int  let f(‸p) = p + a", "a", "clash"),
        ("input ‸a: int  output y: {no, yes}  rule r: y == yes", "yes", "clash"),
        ("let ‸f(p) = p  rule r: abs(-1) > 0", "abs", "clash"),
        ("type ‸T = {a, b}", "int", "is a built-in type"),
        ("output y: {‸no, yes}", "never", "a value in the data"),
        ('table t from "t.csv" { ‸k: int }', "j", "read by its name"),
        (
            "input a: {‸n: int}  input b: {n: int}  let f(p) = p.n  rule r: f(a) > f(b)",
            "m",
            "field",
        ),
        ('input ‸a: int  rule r f"{a}": true', 'say "a"', "cannot be written"),
        ("input ‸a: int\nrule r: a >", "b", "syntax"),
        ("rule r: ‸abs(1) > 0", "b", "no declared name"),
        ("input ‸a: int", "", "empty"),
    ],
)
async def test_a_rename_that_would_change_the_meaning_is_refused(editor, marked, new, cause):
    with pytest.raises(JsonRpcException, match=cause):
        await editor.rename(marked, new)


async def test_formatting(editor):
    tidy = "input n: int\r\nrule a: n > 1  # 😀\r\n"
    assert await editor.format("input n:int\r\nrule a:n>1 # 😀") == tidy
    assert await editor.format("rule a:n>") == "rule a:n>"
