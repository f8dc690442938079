"""Make a digit classifier provably stable near known samples, and catch two that disagree."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier

import reqlang

RULES = Path(__file__).with_suffix(".req")

images, digits = load_digits(return_X_y=True)
model = RidgeClassifier().fit(images, digits)
anchors = {"id": np.arange(len(images)), "point": images, "label": digits}
rules = reqlang.load(RULES, tables={"anchors": anchors})

# Nudge each image by a distance of 3, from its own class towards the model's runner-up.
scores = model.decision_function(images)
scores[np.arange(len(images)), digits] = -np.inf
step = model.coef_[scores.argmax(axis=1)] - model.coef_[digits]
nudged = images + 3 * step / np.linalg.norm(step, axis=1, keepdims=True)

answers = rules.verify_batch({"pixels": nudged}, scores=model.decision_function(nudged))
for stage, labels in {"Before": model.predict(nudged), "After": answers.y}.items():
    print(f"{stage}: {np.sum(labels == digits)} of {len(digits)} nudged images keep their label.")

# Anchor 1000 is replaced by a near copy of anchor 42, with the wrong label.
anchors["point"][1000], anchors["label"][1000] = images[42] + 0.5, 7
rules = reqlang.load(RULES, tables={"anchors": anchors})
result = rules.verify({"pixels": images[42]}, model.predict(images[[42]])[0], on_reject="mark")
print(f"\nWith a mislabelled anchor, image 42 is {result}")
