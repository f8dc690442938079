"""To the evaluators and engines, a ranking is a sequence with one more condition."""

from __future__ import annotations

from reqlang.language.expressions import Expressions
from reqlang.language.loops import loop
from reqlang.language.program import Reduction, Relation, Rule
from reqlang.language.types import INT, EnumType, RankingType, RowType
from reqlang.wording import counted
from reqlang_grammar import quote_name, tree


def ranking_rules(expressions: Expressions, role: str) -> list[Rule]:
    """For each input or each output that is a ranking, that its members differ."""
    c, rules = expressions.c, []
    for name, variable in expressions.declared.variables.items():
        kind = variable.type
        if variable.role != role or not isinstance(kind, RankingType):
            continue
        span = expressions.declared.names[name].span
        ranking = expressions.term(tree.Name(name, span=span), {})
        conditions = [
            loop(c, Reduction.DIFFERENT, ranking, "member", lambda member: (None, member))
        ]
        if role == "output":  # A solver would take long to find out that members are too few.
            assert isinstance(kind.item, EnumType | RowType)
            members = c.build.constant(INT, kind.item.size)
            conditions.append(
                c.build.compare(Relation.GE, members, c.build.constant(INT, kind.length))
            )
        message = f"A ranking needs {counted(kind.length or 0, 'different member')}"
        title = f"all_different({quote_name(name)})"
        rules.append(Rule(title, message, c.build.and_(conditions), span, built_in=True))
    return rules
