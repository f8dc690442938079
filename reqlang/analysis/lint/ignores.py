"""Comments such as `# lint: ignore redundant`, each for one kind of finding on one statement."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reqlang.analysis.results import SEVERITIES, Finding
from reqlang.language.program import Program
from reqlang.wording import named
from reqlang_grammar import Source, Span, comments, did_you_mean, parse, tree

_COMMENT = re.compile(r"#+[ \t]*lint:[ \t]*ignore\b[ \t]*(\w*)")
# After either of the first two, lint has nothing else to say, so silence would pass a broken file.
_NEVER = ("load_error", "contradiction", "unused_ignore")
_KINDS = [kind for kind in SEVERITIES if kind not in _NEVER]
_NEED_A_SOLVER = ("gap", "vacuous", "redundant", "dead_label", "unknown")


@dataclass(eq=False)
class _Ignore:
    kind: str
    span: Span
    statement: tree.Statement | None
    in_force: bool = False  # Its statement is part of the program, and not overridden.
    used: bool = False


class Ignores:
    """The comments of a program's files, and what they have silenced so far."""

    def __init__(self, program: Program) -> None:
        sources = program.sources
        self._all = [i for file in sources.files for i in _read(file, sources.start_of(file))]
        self._on_rule: dict[tuple[str, str], list[_Ignore]] = defaultdict(list)
        self._on_name: dict[tuple[str, str], list[_Ignore]] = defaultdict(list)
        self._gaps: dict[_Ignore, frozenset[str]] = {}  # Each comment answers for one conflict.

        by_span = defaultdict(list)
        for ignore in self._all:
            if ignore.statement is not None:
                by_span[ignore.statement.span].append(ignore)
        spans = sorted(by_span)
        rules = program.all_rules
        for index, parts in ((self._on_rule, rules), (self._on_name, program.declared)):
            for part in parts if spans else ():
                span = spans[bisect_right(spans, part.span.start, key=lambda s: s.start) - 1]
                for ignore in by_span[span] if span.start <= part.span.start < span.end else ():
                    ignore.in_force = True
                    index[ignore.kind, part.name].append(ignore)

    def on(self, kind: str, rules: Iterable[str]) -> list[_Ignore]:
        return [ignore for rule in rules for ignore in self._on_rule.get((kind, rule), ())]

    def silences(self, finding: Finding) -> bool:
        kind, rules = finding.kind, finding.rules
        if kind == "gap":
            return self.has_gap(rules)
        if kind == "undecided" and not all(self.on(kind, [rule]) for rule in rules):
            return False
        found = self.on(kind, rules[:1] if kind == "redundant" else rules)
        found += self._on_name.get((kind, finding.name or ""), ())
        for ignore in found:
            ignore.used = True
        return bool(found)

    def has_gap(self, conflict: Iterable[str]) -> bool:
        return frozenset(conflict) in self._gaps.values()

    def take_gap(self, conflict: Sequence[str]) -> bool:
        """Whether a comment on one of these rules is free to silence their gap."""
        if not self._assign(frozenset(conflict), set()):
            return False
        for ignore in self.on("gap", conflict):
            ignore.used = True
        return True

    def _assign(self, conflict: frozenset[str], tried: set[_Ignore]) -> bool:
        """A step of bipartite matching: an earlier gap gives way if it has another comment."""
        for ignore in self.on("gap", sorted(conflict)):
            if ignore not in tried:
                tried.add(ignore)
                if ignore not in self._gaps or self._assign(self._gaps[ignore], tried):
                    self._gaps[ignore] = conflict
                    return True
        return False

    def faults(self, findings: Sequence[Finding]) -> Iterator[tuple[Span, str]]:
        """The comments that silenced nothing, and why."""
        unsettled = self._unsettled(findings)
        for ignore in self._all:
            kind = named(ignore.kind)
            overridden = not ignore.in_force and isinstance(ignore.statement, tree.Rule | tree.Let)
            if ignore.kind in _NEVER:
                yield ignore.span, f"a finding of the kind {kind} cannot be silenced"
            elif not ignore.kind:
                yield ignore.span, "name the kind to silence, as in `# lint: ignore redundant`"
            elif ignore.kind not in _KINDS:
                meant = did_you_mean(ignore.kind, _KINDS)
                hint = f"; {meant}" if meant else ""
                yield ignore.span, f"lint has no kind of finding {kind}{hint}"
            elif ignore.statement is None:
                yield ignore.span, "this comment silences nothing: no statement follows it directly"
            elif not (ignore.used or overridden or ignore in unsettled):
                yield ignore.span, f"this comment silences nothing: there is no {kind} finding here"

    def _unsettled(self, findings: Sequence[Finding]) -> set[_Ignore]:
        """The comments whose finding may exist, although the search did not get to it."""
        undecided = [each for each in findings if each.kind == "undecided"]
        found = {
            i for each in undecided for kind in _NEED_A_SOLVER for i in self.on(kind, each.rules)
        }
        kinds = set(_NEED_A_SOLVER if any(not each.rules for each in undecided) else ())
        if any(each.kind == "gap" and not each.silenced for each in findings):
            kinds.add("gap")  # The search ends at the first.
        return found | {ignore for ignore in self._all if ignore.kind in kinds}


def _read(source: Source, start: int) -> Iterator[_Ignore]:
    """`start` is the file's first offset in its program."""
    text = source.text
    if not _COMMENT.search(text):
        return
    statements = parse(source, start).statements
    for span in comments(text):
        if match := _COMMENT.match(text, *span):
            after = bisect_right(statements, start + span.start, key=lambda s: s.span.start)
            trails = text[source.line_span(span.start).start : span.start].strip()
            statement = None
            if after and (trails or start + span.start < statements[after - 1].span.end):
                statement = statements[after - 1]
            elif after < len(statements):
                between = text[span.end : statements[after].span.start - start]
                statement = (
                    statements[after] if all(map(str.strip, between.split("\n")[1:-1])) else None
                )
            yield _Ignore(match[1], Span(start + span.start, start + span.end), statement)
