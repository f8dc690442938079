"""Rules about a whole data set mean what plain Python says, however the data is split."""

import random

import pandas as pd
import pytest

import reqlang
from tests.support.generator.datasets import DECLARATIONS, Writer, random_rows
from tests.support.generator.files import seeds
from tests.support.tally import compared


def in_parts(rng, rows):
    cuts = sorted(rng.choices(range(len(rows) + 1), k=rng.randint(1, 4)))
    frame = pd.DataFrame(rows, dtype=object)
    return (frame[a:b] for a, b in zip([0, *cuts], [*cuts, len(rows)], strict=True))


def without_run(report):
    return {key: value for key, value in report.to_dict().items() if key != "run"}


@pytest.mark.parametrize("seed", seeds(30))
def test_verdicts_are_those_of_plain_python(seed):
    rng = random.Random(seed)
    writer = Writer(rng)
    written = [
        writer.condition(rng.choice([[], [""], [""]]), rng.choice([1, 1, 2])) for _ in "abcd"
    ]
    text = "".join(f"dataset rule r{at}: {each}\n" for at, (each, _) in enumerate(written))
    rules = reqlang.loads(DECLARATIONS + text)
    given, rows = random_rows(rng)
    report = rules.validate(given)

    passed = reqlang.loads(DECLARATIONS).validate(given).passed.copy()
    for at, (each, meaning) in enumerate(written):
        tally = report.rules[f"r{at}"]
        places = range(len(rows) if tally.by_row else 1)
        verdicts = [meaning({"rows": rows, "": place}) for place in places]
        counts = [verdicts.count(verdict) for verdict in (True, False, None)]
        assert [tally.passed, tally.failed, tally.unknown] == counts, each
        if tally.by_row:
            passed &= [verdict is True for verdict in verdicts]
            for example in tally.examples:
                assert verdicts[example.row] is (False if example.verdict == "failed" else None)
    assert report.passed.tolist() == passed.tolist()

    split = rules.validate(in_parts(rng, given))
    assert without_run(split) == without_run(report)
    assert split.passed.tolist() == report.passed.tolist()
    compared("data set rules", text, [{"rows": repr(given)}])
