"""Checks `rule`, `warn` and `assume` statements, and adds the rules that come with a type."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from reqlang.language import limits
from reqlang.language.checker.expressions import ExpressionChecker
from reqlang.language.checker.loops import loop
from reqlang.language.checker.relations import length_of
from reqlang.language.checker.rows import ONLY_IN_DATASET_RULES
from reqlang.language.checker.terms import Typed
from reqlang.language.error_log import ErrorLog, Refused
from reqlang.language.program import Node, Reduction, Relation, Rule, RuleKind, Tolerance
from reqlang.language.types import INT, GivenRow, Labels, RankingType
from reqlang.wording import counted
from reqlang_grammar import allow_depth, quote_name, tree, unparse

_KINDS: dict[str, RuleKind] = {"rule": "rule", "assume": "assumption", "warn": "warning"}


def check_rules(
    statements: Sequence[tree.Rule], expressions: ExpressionChecker
) -> dict[str, list[Rule]]:
    """The rules, by the word that starts them: `rule`, `assume`, `warn` or `dataset`."""
    errors = expressions.errors
    rules: dict[str, list[Rule]] = {word: [] for word in (*_KINDS, "dataset")}
    names: dict[str, tree.Name] = {}
    terms = 0
    for statement in statements:
        errors.declare(statement.name, names)
        expressions.next_rule()
        with contextlib.suppress(Refused):
            condition = expressions.condition(statement.condition, {})
            terms += condition.size
            if terms > limits.MAX_TERMS:
                errors.stop(limits.TOO_MANY_TERMS, statement.name.span)
            allow_depth(condition.depth)
            rule = _rule(statement, condition, expressions)
            _check_use_of_rows(statement, rule, expressions)
            rules["dataset" if statement.dataset else statement.word].append(rule)
    return rules


def _rule(statement: tree.Rule, condition: Node, expressions: ExpressionChecker) -> Rule:
    outputs = sorted((v.owner or v).name for v in condition.free if v.role == "output")
    if statement.word == "assume" and outputs:
        expressions.errors.refuse(
            f"an assumption is about inputs alone, but this reads `{outputs[0]}`",
            statement.condition.span,
            "make it a `rule`",
        )
    message, template = _message(statement.message, expressions)
    premise = None
    if written := _premise(statement.condition):
        premise = expressions.condition(written, {})
        allow_depth(premise.depth)
    return Rule(
        statement.name.text,
        message,
        condition,
        statement.span,
        premise,
        template,
        expressions.c.origins,
        kind=_KINDS[statement.word],
        tolerance=_tolerance(statement, expressions.errors),
        written=statement.condition.span,
    )


def _check_use_of_rows(statement: tree.Rule, rule: Rule, expressions: ExpressionChecker) -> None:
    errors, other_rows = expressions.errors, expressions.c.other_rows
    if not statement.dataset and other_rows.are_read_by(rule.reads):
        help = f"write `dataset {statement.word}`" if statement.word != "assume" else None
        errors.refuse(ONLY_IN_DATASET_RULES, statement.condition.span, help)
    if statement.dataset and statement.tolerance and not other_rows.rows.is_per_row(rule):
        message = "this rule has one verdict for all the data, so no rows to tolerate"
        errors.refuse(message, statement.tolerance.span, "put the margin in its condition")


def _message(
    written: tree.String | tree.Template | None, expressions: ExpressionChecker
) -> tuple[str | None, tuple[str | Node, ...]]:
    """The text with no values in it, and the parts of one that has some."""
    if not isinstance(written, tree.Template):
        return None if written is None else written.text, ()
    c = expressions.c
    text, parts = written.texts[0], list[str | Node](written.texts[:1])
    for field, after in zip(written.fields, written.texts[1:], strict=True):
        node = c.to_node(c.members_as_text(expressions.term(field, {})))
        allow_depth(node.depth)
        parts += node, after
        text += f"{{{c.origins.text(field.span)}}}{after}"
    return text, tuple(parts)


def _premise(rule: tree.Expr) -> tree.Expr | None:
    """The condition under which a rule says anything. It is true wherever the rule is false."""
    match rule:
        case tree.If(condition, then, None) | tree.Connective("implies", (condition, then)):
            inner = _premise(then)
            if inner is None:
                return condition
            return tree.Connective("and", (condition, inner), span=rule.span)
        case tree.Quantifier("forall", head):
            inner = _premise(head.body)
            if inner is None and head.where is None:
                return None
            body = tree.Boolean(True, span=rule.span) if inner is None else inner
            return tree.Quantifier("exists", replace(head, body=body), span=rule.span)
    return None


def _tolerance(rule: tree.Rule, errors: ErrorLog) -> Tolerance | None:
    written = rule.tolerance
    if written is None:
        return None
    amount, text = written.amount.value, unparse(written.amount)
    if rule.word == "warn":
        errors.refuse(
            "a `warn` never fails the data, so it has nothing to tolerate",
            written.span,
            "remove `tolerate`, or make it a `rule`",
        )
    if written.percent:
        if amount > 100:
            errors.refuse("no more than 100% of the rows can fail", written.span)
        return Tolerance(f"{text}%", Fraction(amount) / 100)
    if not isinstance(amount, int):
        errors.refuse(
            "a count of rows is written in digits alone",
            written.span,
            "for a share of the rows, write a percentage such as `tolerate 2%`",
        )
    return Tolerance(text, amount)


def ranking_rules(expressions: ExpressionChecker, role: str) -> list[Rule]:
    """For each input or each output that is a ranking, that its members differ."""
    c, rules = expressions.c, []
    for name, variable in expressions.declarations.variables.items():
        kind = variable.type
        if variable.role != role or not isinstance(kind, RankingType):
            continue
        span = expressions.declarations.names[(variable.owner or variable).name].span
        ranking = Typed(span, variable)
        conditions = [
            loop(c, Reduction.DIFFERENT, ranking, "member", lambda member: (None, member))
        ]
        if role == "output":  # A solver would take long to find out that members are too few.
            if isinstance(kind.item, Labels):
                members = c.build.constant(INT, kind.item.size)
            else:
                assert isinstance(kind.item, GivenRow)
                if kind.item.name not in expressions.declarations.nested:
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
