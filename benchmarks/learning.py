"""Time the scikit-learn estimators and the PyTorch head.

    python benchmarks/learning.py --data DIR

DIR holds credit/ and road-r/. It needs the `bench` extra.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import learning_fit
import learning_head
import learning_predict
from timing import run

# Each takes the data's folder and a number of rows.
GROUPS = {
    "predict": learning_predict.races,
    "fit": lambda data, rows: learning_fit.races(rows),
    "head": lambda data, rows: learning_head.races(data),
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    races = (race for name in options.only for race in GROUPS[name](options.data, options.rows))
    sys.exit(0 if run(races, options.repeats) else 1)


if __name__ == "__main__":
    main()
