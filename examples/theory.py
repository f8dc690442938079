"""Put the theory of learning with a verifier to the test. See docs/theory-experiments.md."""

import argparse
from pathlib import Path

from theory_experiments import generalisation, inference, learning, queries

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--full", action="store_true", help="more seeds and larger samples")
parser.add_argument("--plots", type=Path, metavar="DIR", help="draw the results (needs matplotlib)")
options = parser.parse_args()

results = {
    "interval": inference.interval(instances=1000 if options.full else 50),
    "selection": inference.selection(samples=200 if options.full else 20),
    "learning": learning.compare(seeds=30 if options.full else 3),
    "bound": generalisation.growth(steps=8 if options.full else 5),
    "queries": queries.costs(steps=7 if options.full else 3),
}

if options.plots:
    from theory_experiments import plots

    plots.draw(results, options.plots)
