"""Repair a multi-label classifier's sets of topics, under a hierarchy that is kept in a table."""

import csv
from pathlib import Path

import numpy as np

import reqlang

ARTICLES = 1000

rules = reqlang.load(Path(__file__).with_suffix(".req"))
with Path(__file__).with_name("topics.csv").open() as file:
    parents = {row["name"]: row["parent"] for row in csv.DictReader(file)}
topics = np.array(list(parents))


def lineage(topic):
    return [topic, *lineage(parents[topic])] if topic else []


# Made-up articles, and a made-up model whose logits are the truth plus noise.
random = np.random.default_rng(0)
truth = np.array([np.isin(topics, lineage(topic)) for topic in random.choice(topics, ARTICLES)])
articles = {"words": random.integers(np.where(truth.sum(axis=1) > 2, 300, 50), 1000)}
logits = np.where(truth, 2, -2) + random.normal(0, 1.5, truth.shape)

answers = rules.verify_batch(articles, scores=logits)

for stage, sets in {"Before": logits > 0, "After": answers.y}.items():
    feasible, right = rules.check_batch(articles, sets).sum(), (sets == truth).all(axis=1).sum()
    print(f"{stage}: {feasible} of {ARTICLES} are feasible, and {right} are exactly right.")

row = np.flatnonzero(answers.status == "repaired")[0]
print(f"\nArticle {row} was {answers[row]}")
for words in (100, 800):
    print(f"Feasible sets for {words} words: {rules.count({'words': words})} of {2 ** len(topics)}")
