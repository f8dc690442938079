"""The pictures in docs/theory-experiments.md."""

import numpy as np
from matplotlib.figure import Figure


def draw(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for plot in (interval, learning, bound, queries):
        figure = Figure(figsize=(8, 3.2), dpi=90, layout="constrained")
        plot(figure, results[plot.__name__])
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
        figure.savefig(folder / f"theory-{plot.__name__}.png", metadata={"Software": None})


def interval(figure, result):
    axes = figure.subplots()
    ends = [0, result["before"].max()]
    axes.fill_between(ends, ends, color="0.9", label="allowed by Theorem 5.1")
    axes.plot(result["before"], result["above floor"], ".", markersize=3, label="one instance")
    axes.set(xlabel="error before verifying, L(h)", ylabel="error above the floor, L(h_c) − v")
    axes.legend(frameon=False, loc="upper left")


def learning(figure, result):
    panels = figure.subplots(1, len(result))
    for axes, (name, (means, spreads)) in zip(panels, result.items(), strict=True):
        axes.bar(["no rules", "ITV", "LTV"], means, yerr=spreads, color=["0.7", "C0", "C1"])
        axes.set_title(name.replace(", ", ",\n"), fontsize=10)
    panels[0].set_ylabel("test error, %")


def bound(figure, result):
    sizes, bounds, errors = zip(*result, strict=True)
    axes = figure.subplots()
    values = [one.value for one in bounds]
    axes.axhspan(1, 1.5 * max(values), color="0.9", label="vacuous")
    axes.loglog(sizes, values, "o-", label="Theorem 6.1")
    axes.loglog(sizes, [one.terms["loss"] for one in bounds], "s--", label="mean ramp loss")
    axes.loglog(sizes, errors, "^-", label="true error")
    axes.set(xlabel="training rows, m", ylabel="error")
    axes.set_ylim(top=1.5 * max(values))
    axes.legend(loc="upper right")


def queries(figure, result):
    def column(by, name):
        return np.array([counts[name] for counts in result[by]])

    predicting, by_labels, by_rows = figure.subplots(1, 3)
    labels = column("k", "k")
    predicting.loglog(labels, labels, color="0.6", label="K")
    predicting.loglog(labels, column("k", "most"), "o", label="most")
    predicting.loglog(labels, column("k", "mean"), "^", label="mean")
    predicting.set(title="One prediction", xlabel="labels, K", ylabel="calls of the oracle")
    for axes, by, title, name in (
        (by_labels, "k", f"Fitting, m = {column('k', 'm')[0]}", "labels, K"),
        (by_rows, "m", f"Fitting, K = {column('m', 'k')[0]}", "rows, m"),
    ):
        axes.loglog(column(by, by), column(by, "bound"), color="0.6", label="K·|S₁| + |S₀|")
        axes.loglog(column(by, by), column(by, "learning"), "o", label="counted")
        axes.set(title=title, xlabel=name)
    for axes in figure.axes:
        axes.legend(frameon=False, loc="upper left")
