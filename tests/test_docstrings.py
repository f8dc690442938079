"""Each public class and function documents its parameters, and its examples run."""

import dataclasses
import doctest
import importlib
import inspect
import re
import shutil
from pathlib import Path

import pytest

from tests.test_public_surface import INTERNAL, MADE_BY_US, MODULES, ours

ROOT = Path(__file__).parents[1]
MODULES = [importlib.import_module(f"reqlang{suffix}") for suffix in MODULES]
PUBLIC = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
METHODS = {
    f"{owner}.{name}": method
    for owner, kind in PUBLIC.items()
    if inspect.isclass(kind)
    for name, method in inspect.getmembers(kind, inspect.isroutine)
    if callable(method) and ours(method) and not (name.startswith("_") or name in INTERNAL)
}
EVERYTHING = PUBLIC | METHODS


def parameters(thing):
    """Those that a user passes."""
    if inspect.isclass(thing):
        if dataclasses.is_dataclass(thing) or thing.__name__ in MADE_BY_US:
            return set()
        thing = thing.__init__
    return set(inspect.signature(thing).parameters) - {"self", "cls"} if ours(thing) else set()


def documented(text):
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.M | re.S)
    entries = re.findall(r"^[*\w][^:\n]*", section[1], re.M) if section else []
    return {name.strip(" *") for entry in entries for name in entry.split(",")}


@pytest.mark.parametrize("name", EVERYTHING)
def test_the_docstring_lists_the_parameters(name):
    text = inspect.getdoc(EVERYTHING[name])
    assert text
    assert documented(text) == parameters(EVERYTHING[name])
    assert name in METHODS or "Examples\n--------\n>>> " in text


@pytest.mark.parametrize("name", [n for n, it in EVERYTHING.items() if ">>>" in (it.__doc__ or "")])
def test_the_examples_run(name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(EVERYTHING[name]), {}, name, name, 0)
    failures = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    assert not runner.run(test, out=failures.append).failed, "".join(failures)
