"""The example's small experiments show what docs/theory-experiments.md says of them."""

from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def experiment(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return lambda name: import_module(f"theory_experiments.{name}")


def test_audited_errors_are_inside_the_interval(experiment):
    found = experiment("inference").interval(30)
    assert ((found["above floor"] >= 0) & (found["above floor"] <= found["before"])).all()


def test_only_selecting_at_learning_time_finds_the_better_verified_model(experiment, capsys):
    experiment("inference").selection(3)
    rows = [line.replace("|", "").split()[:5] for line in capsys.readouterr().out.splitlines()]
    assert ["inference", "0.333,", "0.667", "h1", "0.333"] in rows
    assert ["learning", "0.333,", "0.000", "h2", "0.000"] in rows


def test_the_bound_falls_below_one_and_stays_above_the_error(experiment, monkeypatch):
    module = experiment("generalisation")
    monkeypatch.setattr(module, "FRESH_ROWS", 5000)
    found = module.growth(4)
    assert [bound.vacuous for _, bound, _ in found] == [True, True, True, False]
    assert all(0 < error < bound.value for _, bound, error in found)
