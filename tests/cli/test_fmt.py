import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
UNTIDY = 'rule größe  "Très grand, déjà vérifié":x<=1_000 # für Zürich\n\n\nlet a=1'
TIDY = 'rule größe "Très grand, déjà vérifié": x <= 1_000  # für Zürich\n\nlet a = 1\n'


def written(name, text=UNTIDY):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_a_folder_is_formatted_past_a_syntax_error(run):
    bad, good = written("rules/a.req", "rule a: ("), written("rules/more/b.req")
    other = written("rules/notes.txt")
    done = run("fmt rules absent.req", status=2)
    assert f"{bad}:1:" in done.stderr
    assert "absent.req cannot be read" in done.stderr
    assert "3 files: 1 changed, 2 could not be formatted" in done.stderr
    assert [p.read_bytes().decode() for p in (bad, good, other)] == ["rule a: (", TIDY, UNTIDY]


def test_check_and_diff_write_nothing(run):
    path = written("a.req", "let a = 1\nlet b=2")
    assert run("fmt --check a.req loan.req", status=1).stdout == "a.req would change\n"
    assert run("fmt --diff a.req loan.req", status=1).stdout == (
        "--- a.req\n+++ a.req\n@@ -1,2 +1,2 @@\n let a = 1\n"
        "-let b=2\n\\ No newline at end of file\n+let b = 2\n"
    )
    assert path.read_text() == "let a = 1\nlet b=2"


@pytest.mark.parametrize(
    ("flags", "text", "status", "output"),
    [
        ([], UNTIDY, 0, TIDY),
        ([], TIDY, 0, TIDY),
        ([], "rule", 2, ""),
        (["--check"], TIDY, 0, ""),
        (["--check"], UNTIDY, 1, "<stdin> would change\n"),
        (["loan.req"], TIDY, 2, ""),
    ],
)
def test_standard_input(flags, text, status, output):
    done = CliRunner().invoke(main, ["fmt", "-", *flags], input=text.encode())
    assert (done.exit_code, done.stdout) == (status, output)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("", "cp1252"), *(("\ufeff", e) for e in ("utf-8", "utf-16-le", "utf-16-be"))],
)
def test_a_file_keeps_its_encoding_and_line_endings(run, mark, encoding, ending):
    before, after = ((mark + t.replace("\n", ending)).encode(encoding) for t in (UNTIDY, TIDY))
    Path("a.req").write_bytes(before)
    run("fmt a.req", status=0)
    assert Path("a.req").read_bytes() == after
    run("fmt --check a.req", status=0)


def test_mode_and_links_are_kept_and_a_tidy_file_is_not_touched(run):
    path = written("a.req")
    path.chmod(0o640)
    Path("link.req").symlink_to(path)
    run("fmt link.req", status=0)
    assert Path("link.req").is_symlink()
    assert (path.read_bytes().decode(), path.stat().st_mode & 0o777) == (TIDY, 0o640)
    os.utime(path, (1, 1))
    run("fmt a.req", status=0)
    assert path.stat().st_mtime == 1


def test_a_failed_write_leaves_the_file_whole(run):
    resource = pytest.importorskip("resource")
    path = written("rules/a.req")
    run("fmt --check rules", status=1)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        done = run("fmt rules", status=2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot be written" in done.stderr
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes().decode() == UNTIDY


def test_drafts_and_imports_are_formatted(run):
    shutil.copy(EXAMPLES / "pets.cnf", ".")
    colours = {"enum": [f"colour_number_{n}" for n in range(12)], "description": "Its colour."}
    schema = {"type": "object", "properties": {"colour": colours, "n": {"type": "integer"}}}
    written("schema.json", json.dumps(schema))
    for command in ("init loans.csv", "init --schema schema.json", "import pets.cnf"):
        written("a.req", run(command, status=0).stdout)
        assert run("fmt --diff a.req", status=0).stdout == ""
