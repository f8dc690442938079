import multiprocessing
import pickle
import shutil
from pathlib import Path

import pytest

import reqlang

FILMS = """
table films from "films.csv" {title: text, min_age: int}
input age: int
output pick: row of films
rule old_enough: age >= pick.min_age
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "films.csv").write_text("title,min_age\nAlien,16\nUp,0\n")
    (tmp_path / "films.req").write_text(FILMS)
    return tmp_path / "films.req"


def test_a_pickle_needs_none_of_its_files(path):
    stored = pickle.dumps(reqlang.load(path, engine="z3"))
    path.with_suffix(".csv").unlink()
    result = pickle.loads(stored).verify({"age": 9}, "Alien")
    assert (result.y, result.solver_calls > 0) == ("Up", True)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes_get_the_same_answers(path, method):
    rules = reqlang.load(path, engine="z3")
    xs = [{"age": 9}, {"age": 20}]
    assert [rules.minimum(x) for x in xs] == ["Up", "Alien"]
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.map(rules.minimum, xs) == ["Up", "Alien"]


def test_a_path_is_compiled_again_when_it_or_its_table_changes(path):
    assert reqlang.verify(path, {"age": 9}, "Alien").y == "Up"
    path.with_suffix(".csv").write_text("title,min_age\nAlien,16\nCars,3\n")
    assert reqlang.verify(path, {"age": 9}, "Alien").y == "Cars"
    path.write_text(FILMS.replace(">=", "<="))
    assert reqlang.verify(path, {"age": 9}, "Alien").y == "Alien"


def test_an_empty_file_is_refused(path):
    path.write_text(" \n")
    with pytest.raises(reqlang.RuleError, match="empty"):
        reqlang.load(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_loads(path, encoding):
    path.write_bytes(FILMS.replace("\n", "\r\n").encode(encoding))
    assert reqlang.load(path).labels == ("Alien", "Up")


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: reqlang.load("nowhere.req"), "nowhere.req cannot be read"),
        (lambda: reqlang.load(FILMS), "`loads` takes the rules as text"),
        (lambda: reqlang.loads(FILMS), "read no file"),
        (lambda: reqlang.loads("", engine="fast"), "`engine` is one of"),
        (lambda: reqlang.loads("", timeout=0), "`timeout`"),
        (lambda: reqlang.from_function(max, [1, 1]), "none twice"),
        (lambda: reqlang.from_function(max, {1, 2}), "in order"),
    ],
)
def test_a_bad_argument_is_named(call, said):
    with pytest.raises(reqlang.DataError, match=said):
        call()


@pytest.fixture
def reading(tmp_path, monkeypatch):
    """Loads a table's titles from a folder that has links to a file beside it."""
    folder = tmp_path / "rules"
    for place, title in [(tmp_path, "outside"), (folder, "inside"), (folder / "~", "inside")]:
        place.mkdir(exist_ok=True)
        (place / "films.csv").write_text(f"title,min_age\n{title},0\n")
    shutil.copy(folder / "films.csv", folder / "*.csv")
    links = {"out.csv": "../films.csv", "up": "..", "loop": "loop", "in.csv": "films.csv"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path))

    def titles(path):
        (folder / "films.req").write_text(FILMS.replace("films.csv", path))
        return reqlang.load("films.req").labels

    return titles


@pytest.mark.parametrize("name", ["in.csv", "up/rules/films.csv", "~/films.csv", "*.csv"])
def test_a_table_path_is_read_as_written(reading, name):
    assert reading(name) == ("inside",)


@pytest.mark.parametrize(
    "name", ["../films.csv", "../absent.csv", "out.csv", "up/films.csv", "loop/../out.csv"]
)
def test_a_table_outside_the_folder_is_not_read(reading, name):
    with pytest.raises(reqlang.DataError, match=r"stay inside|cannot be read"):
        reading(name)


def test_links_too_long_to_resolve_do_not_lead_outside(reading):
    long, path = "d" * 250, Path()
    for _ in range(17):  # Short through the links, but longer than any path once resolved.
        (path / long).mkdir()
        (path / "s").symlink_to(long)
        path /= "s"
    (path / "out.csv").symlink_to("../" * 18 + "films.csv")
    assert "outside" in (path / "out.csv").read_text()
    with pytest.raises(reqlang.DataError, match="cannot be read"):
        reading(str(path / "out.csv"))
