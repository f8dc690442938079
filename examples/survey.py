"""Find the fewest wrong fields in survey records that have gaps."""

from pathlib import Path

import numpy as np

import reqlang

# Made-up true figures. In each record one is mistyped, and in every third another is left out.
random = np.random.default_rng(0)
sales, other, wages, rest = random.integers([600, 10, 200, 150], [900, 90, 400, 400], (90, 4)).T
income, costs = sales + other, wages + rest
truth = np.column_stack([sales, other, income, wages, rest, costs, income - costs])
reported = truth.astype(float)
wrong, left_out = np.array([random.permutation(7)[:2] for _ in truth]).T
reported[np.arange(90), wrong] *= 10
reported[np.arange(0, 90, 3), left_out[::3]] = np.nan

rules = reqlang.load(Path(__file__).with_suffix(".req"))
answers = rules.verify_batch(None, reported)

restored = (np.column_stack(list(answers.y.values())) == truth).all(axis=1)
print(f"{restored.sum()} of {len(answers)} records are restored to the truth.")
print("In the first record:")
for field, (old, new) in answers[0].changed.items():
    print(f"  {field} was {'missing' if old is None else old}, and is now {new}")
