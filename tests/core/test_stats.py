import pickle
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import reqlang

RULES = """input n: int in 0..  output y: {0..3}
rule cap: y <= n  rule odd: y % 2 == 1 or n > 2  warn high: y < 3"""


def test_rows_batches_and_threads_count_alike():
    rng = random.Random(0)
    ns, ys = [rng.randint(-1, 4) for _ in range(301)], [rng.randint(0, 3) for _ in range(301)]
    singly, together = reqlang.loads(RULES), reqlang.loads(RULES)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n, y: singly.verify({"n": n}, y, on_reject="mark"), ns, ys))
    together.verify_batch({"n": ns}, ys, on_reject="mark")

    valid = [(n, y) for n, y in zip(ns, ys, strict=True) if n >= 0]
    stats = singly.stats()
    assert stats == together.stats()
    assert stats["status"] == Counter(result.status for result in results)
    assert stats["reasons"]["invalid_input"] == ns.count(-1)
    assert stats["reasons"]["infeasible"] == ns.count(0)
    assert stats["rules"] == {
        "cap": sum(y > n for n, y in valid),
        "odd": sum(y % 2 == 0 and n <= 2 for n, y in valid),
    }
    assert stats["warnings"] == {"high": sum(result.y == 3 for result in results)}
    assert not any(pickle.loads(pickle.dumps(singly)).stats()["status"].values())
