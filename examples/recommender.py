"""Recommend the best allowed film of 100,000, and then a varied slate of exactly three."""

from pathlib import Path

import numpy as np
import polars as pl

import reqlang

FILMS, SHORTLIST = 100_000, 200

# A made-up catalogue, and a made-up model's score for each film.
random = np.random.default_rng(0)
films = pl.DataFrame(
    {
        "id": np.arange(FILMS),
        "min_age": random.choice([0, 6, 12, 16, 18], FILMS),
        "price": random.integers(99, 2000, FILMS) / 100,
        "genre": random.choice(["comedy", "drama", "thriller", "cartoon"], FILMS),
        "score": random.normal(size=FILMS),
    }
)
shortlist = films.sort("score", descending=True).head(SHORTLIST)
viewer = {"age": 13, "budget": 5, "watched": shortlist["id"][:2].to_list()}

rules = reqlang.load(Path(__file__).with_suffix(".req"), tables={"films": films})
pick = rules.verify(viewer, scores=films["score"].to_numpy())
print(f"{rules.count(viewer):,} of {FILMS:,} films are allowed. The model's favourite was {pick}")

rules = reqlang.load(Path(__file__).with_name("slate.req"), tables={"films": shortlist})
slate = rules.verify(viewer, scores=shortlist["score"].to_numpy()).y
print(f"\nThe best of {rules.count(viewer):,} feasible slates from the top {SHORTLIST}:")
for film in shortlist.filter(pl.col("id").is_in(list(slate))).iter_rows(named=True):
    print("  film {id}: {genre}, from age {min_age}, score {score:.2f}".format(**film))
