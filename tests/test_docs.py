"""The code in the README and the docs runs, and prints what the page shows."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from reqlang.io.tables import fill_tables
from reqlang.language.checker import check
from reqlang_grammar import Source

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(
    r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^(?P=indent)```$", re.M | re.S
)


@dataclass(frozen=True)
class Block:
    page: str
    line: int  # Of the opening fence.
    language: str
    text: str


def blocks(page, markdown):
    for fence in FENCE.finditer(markdown):
        assert "```" not in fence["text"], f"{page} has a fence that is not closed"
        text = re.sub(rf"(?m)^{fence['indent']}", "", fence["text"])
        yield Block(page, markdown.count("\n", 0, fence.start()) + 1, fence["language"], text)


def run_python(block, namespace):
    exec(compile("\n" * block.line + block.text, block.page, "exec"), namespace)


def run_doctest(block, namespace):
    test = doctest.DocTestParser().get_doctest(block.text, {}, block.page, block.page, block.line)
    test.globs = namespace
    failures = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=failures.append, clear_globs=False).failed, "".join(failures)


def load_rules(block, namespace):
    def without_rows(tables):
        empty = {table.name: {field.name: [] for field in table.fields} for table in tables}
        fill_tables(tables, empty, False)

    check(Source(block.page, "\n" * block.line + block.text), without_rows)


def run_commands(block, namespace):
    """Run each `$ reqlang` line. In the output shown, `...` stands for any text."""
    for session in re.split(r"(?m)^\$ ", block.text.replace("\\\n", ""))[1:]:
        command, _, shown = session.partition("\n")
        words = shlex.split(command, comments=True)
        if words[0] != "reqlang":
            continue
        done = subprocess.run(
            [sys.executable, "-m", *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        printed = done.stdout.strip()
        same = doctest.OutputChecker().check_output(shown.strip(), printed, doctest.ELLIPSIS)
        assert same, f"{block.page}:{block.line}: `{command}` printed:\n{printed}"


RUNNERS = {"python": run_python, "pycon": run_doctest, "req": load_rules, "console": run_commands}


def run_page(page, markdown):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, markdown):
        if saved := re.match(r"# (\w+\.req)\n", block.text):  # The page's commands read it.
            Path(saved[1]).write_text(block.text, encoding="utf-8")
        if block.language in RUNNERS:
            RUNNERS[block.language](block, namespace)


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONUTF8", "1")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page):
    run_page(page.name, page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```python\nx = 1\n```\n```python\n1 / (x - 1)\n```", "division by zero"),
        ("```python\nx = 1\n```\n\n- item\n  ```pycon\n  >>> x\n  2\n  ```", "Got:\n +1"),
        ("```req\ntable t {a: int}\nrule r: b > 1\n```", "page.md:3:9"),
        ("```console\n$ cd .\n$ reqlang --version\nreqlang 0.0\n```", r"printed:\s+reqlang"),
    ],
)
def test_a_wrong_block_is_caught(markdown, complaint):
    with pytest.raises(Exception, match=complaint):
        run_page("page.md", markdown)
