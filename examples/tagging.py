"""Find the best tags that obey rules about neighbours, about the words, and about far positions."""

from pathlib import Path

import numpy as np

import reqlang

TAGS = np.array(["O", "B-PER", "I-PER", "B-LOC", "I-LOC"])
SENTENCES = [
    ("Ada Lovelace lived in London", "B-PER I-PER O O B-LOC"),
    ("from New York to San Jose", "O B-LOC I-LOC O B-LOC I-LOC"),
    ("Darwin sailed , and Darwin wrote", "B-PER O O O B-PER O"),
] * 100

rules = reqlang.load(Path(__file__).with_suffix(".req"))
sentences = [{"words": words.split()} for words, _ in SENTENCES]
truth = [tags.split() for _, tags in SENTENCES]

# A made-up tagger: each word's scores are the truth plus noise.
random = np.random.default_rng(0)
scores = [2.5 * np.equal.outer(t, TAGS) + random.normal(size=(len(t), len(TAGS))) for t in truth]
argmax = [TAGS[table.argmax(axis=1)].tolist() for table in scores]

answers = rules.verify_batch(sentences, scores=scores)

for stage, tags in {"Before": argmax, "After": answers.y}.items():
    feasible = rules.check_batch(sentences, tags).sum()
    right = sum(ours == true for ours, true in zip(tags, truth, strict=True))
    print(f"{stage}: {feasible} of {len(truth)} are feasible, and {right} are exactly right.")

row = np.flatnonzero(answers.status == "repaired")[0]
print(f"\nSentence {row} broke: {', '.join(answers[row].violated)}")
for title, cells in [
    ("", sentences[row]["words"]),
    ("model", argmax[row]),
    ("best", answers.y[row]),
]:
    print("".join(f"{cell:10}" for cell in [title, *cells]).rstrip())

# `transitions` scores each pair of neighbours. Unlike a rule, it is only a preference.
transitions = np.zeros((len(TAGS), len(TAGS)))
transitions[[1, 3], [2, 4]] = 1
longer = rules.verify_batch(sentences, scores=scores, transitions=transitions).y
before, after = (np.char.startswith(np.concatenate(y), "I-").sum() for y in (answers.y, longer))
print(f"\nA bonus for continuing a name takes the I- tags from {before} to {after}.")
