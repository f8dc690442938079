"""To the evaluators and engines, a ranking is a sequence with one more condition."""

from __future__ import annotations

from reqlang.language.expressions import Expressions
from reqlang.language.loops import loop
from reqlang.language.program import Reduction, Relation, Rule, RuleKind
from reqlang.language.relations import length_of
from reqlang.language.terms import Typed
from reqlang.language.types import INT, GivenRow, Labels, RankingType
from reqlang.wording import counted
from reqlang_grammar import quote_name, tree


def ranking_rules(expressions: Expressions, role: str) -> list[Rule]:
    """For each input or each output that is a ranking, that its members differ."""
    c, rules = expressions.c, []
    for name, variable in expressions.declared.variables.items():
        kind = variable.type
        if variable.role != role or not isinstance(kind, RankingType):
            continue
        span = expressions.declared.names[(variable.owner or variable).name].span
        ranking = Typed(span, variable)
        conditions = [
            loop(c, Reduction.DIFFERENT, ranking, "member", lambda member: (None, member))
        ]
        if role == "output":  # A solver would take long to find out that members are too few.
            if isinstance(kind.item, Labels):
                members = c.build.constant(INT, kind.item.size)
            else:
                assert isinstance(kind.item, GivenRow)
                if kind.item.name not in expressions.declared.nested:
                    continue  # Its declaration is in error.
                members = length_of(c, expressions.term(tree.Name(kind.item.name), {}))
            conditions.append(
                c.build.compare(Relation.GE, members, c.build.constant(INT, kind.length))
            )
        message = f"A ranking needs {counted(kind.length or 0, 'different member')}"
        title = f"all_different({name if variable.owner else quote_name(name)})"
        word: RuleKind = "rule" if role == "output" else "assumption"
        rules.append(Rule(title, message, c.build.and_(conditions), span, built_in=True, kind=word))
    return rules
