import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    for name in ("loan.req", "loans.csv"):
        shutil.copy(Path(__file__).parents[2] / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Run a command line, given as words to split and words to keep whole, and check its status."""

    def run(line, *words, status):
        # With `color`, click leaves escape sequences in, as it does on a terminal.
        done = CliRunner().invoke(main, [*line.split(), *words], color=True, catch_exceptions=False)
        assert done.exit_code == status, done.output
        assert "a fault in reqlang" not in done.stderr
        return done

    return run
