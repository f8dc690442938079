"""The tables and the plot of the decoders' experiment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from reqlang.learn.decoders import DECODERS

UPDATES = ("perceptron", "pa")
CHANCES = (0, 0.25, 0.5, 0.8, 1)
RHOS = (0.8, 0.9, 0.98, 1, 1.02, 1.1, 1.2)
DIGITS = {
    "Accuracy, %": 2,
    "Span F1, %": 1,
    "Invalid": 1,
    "Observed ρ": 2,
    "Exact, %": 1,
    "Training, s": 2,
    "Predicting, ms": 0,
    "Decoding, µs": 0,
}


@dataclass(frozen=True)
class Setting:
    task: str = "entities"
    rules: str = "learning"  # A value of `when`, or "none".
    update: str = "perceptron"
    decoder: str = "viterbi"
    u: float = 0.8
    rho: float = 1


Results = Mapping[Setting, Sequence[Mapping[str, float]]]  # Each seed's figures.


def _compared(task: str, updates: Sequence[str]) -> list[Setting]:
    return [
        Setting(task, rules, update, decoder)
        for update in updates
        for rules, decoders in (
            ("learning", DECODERS),
            ("inference", DECODERS[:1]),
            ("none", DECODERS[:1]),
        )
        for decoder in decoders
    ]


ENTITIES, MADE_UP = _compared("entities", UPDATES), _compared("made-up", UPDATES[:1])
BY_U = [Setting(update=update, decoder="mix", u=u) for update in UPDATES for u in CHANCES]
BY_RHO = [Setting(update=update, rho=rho) for update in UPDATES for rho in RHOS]
SETTINGS = list(dict.fromkeys([*ENTITIES, *BY_U, *BY_RHO, *MADE_UP]))


def tables(results: Results) -> str:
    """In the order of docs/decoders.md."""
    usual = list(DIGITS)[:-2]
    named = {"update": "Update", "decoder": "Decoder", "rules": "Rules"}
    parts = [
        (ENTITIES, named, usual),
        (BY_U, {"update": "Update", "u": "u"}, usual),
        (BY_RHO, {"update": "Update", "rho": "ρ"}, [*usual[:3], "Training, s"]),
        (MADE_UP, {"decoder": "Decoder", "rules": "Rules"}, [n for n in DIGITS if "F1" not in n]),
    ]
    return "\n\n".join(_table(results, *part) for part in parts)


def _table(
    results: Results, settings: list[Setting], keys: Mapping[str, str], figures: list[str]
) -> str:
    rows = [[*keys.values(), *figures], ["---"] * len(keys) + ["---:"] * len(figures)]
    for setting in settings:
        cells = [_cell(*_summary(results, setting, name), DIGITS[name]) for name in figures]
        rows.append([*(str(getattr(setting, key)) for key in keys), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _summary(results: Results, setting: Setting, name: str) -> tuple[float, float]:
    values = [figures[name] for figures in results[setting]]
    return float(np.mean(values)), float(np.std(values, ddof=1))


def _cell(mean: float, spread: float, digits: int) -> str:
    return f"{mean:.{digits}f}" + (f" ± {spread:.{digits}f}" if spread else "")


def draw(results: Results, folder: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.4), dpi=90, layout="constrained")
    by_u, by_rho, costs = figure.subplots(1, 3)
    for axes, sweep, key in ((by_u, BY_U, "u"), (by_rho, BY_RHO, "rho")):
        for update, style in zip(UPDATES, ("o-", "s--"), strict=True):
            own = [setting for setting in sweep if setting.update == update]
            means, spreads = np.transpose([_summary(results, one, "Span F1, %") for one in own])
            places = [getattr(setting, key) for setting in own]
            axes.errorbar(places, means, spreads, fmt=style, markersize=4, capsize=2, label=update)
    by_u.set(title="Entities, mix", xlabel="chance of Viterbi, u", ylabel="span F1, %")
    by_rho.set(title="Entities, Viterbi", xlabel="ρ of the update", ylabel="span F1, %")
    by_rho.legend(frameon=False)
    for decoder, marker in zip(DECODERS, "ov^sD", strict=True):
        setting = replace(MADE_UP[0], decoder=decoder)
        (x, across), (y, up) = (
            _summary(results, setting, name) for name in ("Decoding, µs", "Accuracy, %")
        )
        colour = f"C{2 + DECODERS.index(decoder)}"
        costs.errorbar(x, y, up, across, fmt=marker, color=colour, capsize=2, label=decoder)
    costs.set(title="Made-up, 45 tags", xlabel="decoding one sentence, µs", ylabel="accuracy, %")
    costs.set_xlim(left=0)
    costs.legend()
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(folder / "decoders.png", metadata={"Software": None})
