"""Move a regressor's numbers to the nearest ones that obey the rules exactly."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LinearRegression

import reqlang

# Made-up past quotes, which a linear model learns to imitate.
random = np.random.default_rng(0)
cost = random.uniform(10, 200, 300).round(2)
price = 1.1 * cost + cost**2 / 1000
discount = np.where(cost > 100, cost**2 / 1500, 0)
days = 1 + cost // 20
model = LinearRegression().fit(cost[:200, None], np.column_stack([price, discount, days])[:200])

orders = {"cost": cost[200:]}
price, discount, days = model.predict(cost[200:, None]).T
predicted = {"price": price.round(2), "discount": discount.round(2), "days": days.round()}

rules = reqlang.load(Path(__file__).with_suffix(".req"))
answers = rules.verify_batch(orders, predicted)

for stage, quotes in {"Before": predicted, "After": answers.y}.items():
    print(f"{stage}: {rules.check_batch(orders, quotes).sum()} of {len(answers)} are feasible.")
change = sum(np.abs(answers.y[name] - predicted[name]) for name in predicted)
print(f"The mean change to a repaired quote is {change[answers.status == 'repaired'].mean():.2f}.")

row = change.argmax()
print(f"\nThe quote for a cost of {orders['cost'][row]} was {answers[row]}")
