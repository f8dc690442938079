"""Rank 10 of the 500 candidates that come with each request."""

from pathlib import Path

import numpy as np
import polars as pl

import reqlang

CANDIDATES = 500
random = np.random.default_rng(0)


def candidates():
    """Made-up products, and a made-up model that favours dear ones, ads and a few brands."""
    price = np.round(random.lognormal(np.log(20), 0.6, CANDIDATES), 2)
    brand, ad = random.integers(0, 25, CANDIDATES), random.random(CANDIDATES) < 0.2
    taste = np.log(price / 20) + ad + random.normal(size=25)[brand]
    return pl.DataFrame(
        {
            "id": [f"p{n}" for n in random.choice(1_000_000, CANDIDATES, replace=False)],
            "price": price,
            "brand": [f"brand {n}" for n in brand],
            "ad": ad,
            "score": taste / 2 + random.normal(size=CANDIDATES),
        }
    )


rules = reqlang.load(Path(__file__).with_suffix(".req"))
requests = [{"items": candidates(), "budget": 200} for _ in range(20)]
results = rules.verify_batch(requests, score_column="score")
kept, proved = sum(r.status == "kept" for r in results), sum(r.optimal for r in results)
print(f"Before: {kept} of {len(requests)} are feasible. After: {proved} of them are proved best.")

request, result = requests[0], results[0]
print(f"\nThe model's first page broke {', '.join(result.violated)}. The best one that does not:")
for key in result.y:
    item = request["items"].row(by_predicate=pl.col("id") == key, named=True)
    print("  {id:8} {price:6.2f}  {brand:9} score {score:.2f}".format(**item), "(ad)" * item["ad"])
