"""Adds up the logs of a soak's rounds."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Count:
    answers: int = 0
    cases: set = field(default_factory=set)
    files: set = field(default_factory=set)

    def add(self, rules, cases):
        self.answers += len(cases) or 1
        self.cases.update(cases)
        self.files.add(rules)

    def line(self, kind):
        return f"{kind:<36}{self.answers:>12,}{len(self.cases):>20,}{len(self.files):>12,}"


class Totals:
    def __init__(self):
        self.kinds = defaultdict(Count)
        self.whole = Count()
        self.seconds = Counter()
        self.passed = 0

    def add(self, entries):
        """Count the tests that passed. Returns those that failed or never ended."""
        unpassed = []
        for test, entry in {entry["test"]: entry for entry in entries}.items():
            if entry["outcome"] != "passed":
                unpassed.append(test)
                continue
            self.passed += 1
            self.seconds[test.partition("::")[0]] += entry["seconds"]
            for kind, rules, cases in entry["notes"]:
                self.kinds[kind].add(rules, cases)
                self.whole.add(rules, cases)
        return unpassed

    def __str__(self):
        total = self.seconds.total()
        return "\n".join(
            [
                f"{'Check':<36}{'Answers':>12}{'Distinct (rules, x)':>20}{'Rule files':>12}",
                *(count.line(kind) for kind, count in sorted(self.kinds.items())),
                self.whole.line("All"),
                "\nShare of the time",
                *(f"{time / total:>4.0%} {path}" for path, time in self.seconds.most_common()),
            ]
        )
