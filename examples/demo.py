"""Train a classifier, find the predictions that break the rules, and repair them."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

import reqlang

WINES = np.array(["barolo", "grignolino", "barbera"])
MODEL_FEATURES = ["alcohol", "malic_acid", "ash", "magnesium"]

data = load_wine()
train, test, train_truth, truth = train_test_split(
    data.data, WINES[data.target], test_size=0.5, random_state=0, stratify=data.target
)
features = [data.feature_names.index(name) for name in MODEL_FEATURES]
model = GaussianNB().fit(train[:, features], train_truth)
predicted = model.predict(test[:, features])
probs = model.predict_proba(test[:, features])

rules = reqlang.load(Path(__file__).with_name("wine.req"))
samples = dict(zip(data.feature_names, test.T, strict=True))

print(f"A naive Bayes model names {len(test)} unseen wines from {', '.join(MODEL_FEATURES)}.")
print("The rules in examples/wine.req say what four other measurements allow.")

print("\n== Before: the model's own predictions ==\n")
print(rules.validate(samples | {"wine": predicted}))

answers = rules.verify_batch(samples, probs=probs, labels=model.classes_)

print("\n== After: the verified predictions ==\n")
print(rules.validate(samples | {"wine": answers.y}))
before, after = np.mean(predicted == truth), np.mean(answers.y == truth)
print(f"\nAccuracy: {before:.1%} before, {after:.1%} after.")
print("(The rules were written with the whole data set in view, which flatters the gain.)")

repaired = np.flatnonzero(answers.status == "repaired")
row = int(repaired[0])
sample = {name: column[row] for name, column in samples.items()}
odds = ", ".join(f"{wine} {p:.2f}" for wine, p in zip(model.classes_, probs[row], strict=True))
print(f"\n== One repair: row {row} ==\n")
print(f"The model gives {odds}, so it says {answers[row].proposed}.")
print(rules.check(sample, answers[row].proposed))
print(f"The likeliest feasible label is {answers[row].y}. The true one is {truth[row]}.")

k = len(WINES)
kept = len(answers) - len(repaired)
most = max(answers[int(i)].queries for i in repaired)
labelled = rules.sample(dict(zip(data.feature_names, train.T, strict=True)), train_truth)
s1 = int(labelled.consistent.sum())
s0 = len(train) - s1
print("\n== Oracle queries: evaluations of c(x, y) ==\n")
print(f"Verifying: {answers.queries} queries for {kept} kept rows and {len(repaired)} repaired.")
print(f"  The most for one row is {most}, and the bound is K = {k}.")
print(f"Learning: {labelled.queries} queries give every training row's feasible labels.")
print(f"  The bound is K·|S₁| + |S₀| = {k}·{s1} + {s0} = {labelled.bound},")
print("  where S₁ holds the rows whose true label is feasible, and S₀ the rest.")
