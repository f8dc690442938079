"""Draw the first table of docs/benchmarks.md as docs/images/benchmarks.png.

python benchmarks/chart.py
"""

from __future__ import annotations

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
ROW = re.compile(
    r"^\| (?P<job>[^|]+) \| [^|]+ \| (?P<peer>[^|]+) \| [^|]+ "
    r"\| (?P<ratio>[\d.]+)× (?P<sense>as fast|the time) \|",
    re.MULTILINE,
)


def speeds() -> dict[str, float]:
    """How many times as fast as its peer reqlang does each job."""
    table = (DOCS / "benchmarks.md").read_text(encoding="utf-8").partition("![")[0]
    return {
        f"{row['job']}, against {row['peer']}".replace("`", ""): (
            float(row["ratio"]) if row["sense"] == "as fast" else 1 / float(row["ratio"])
        )
        for row in ROW.finditer(table)
    }


def main() -> None:
    jobs, ratios = zip(*sorted(speeds().items(), key=lambda job: job[1]), strict=True)
    figure = Figure(figsize=(10, 1.2 + 0.3 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    colours = ["tab:blue" if ratio >= 1 else "tab:orange" for ratio in ratios]
    axes.barh(jobs, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.1, 1000), xlabel="reqlang's speed, as a multiple of the peer's")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "images" / "benchmarks.png", dpi=110)


if __name__ == "__main__":
    main()
