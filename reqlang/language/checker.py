"""Text to typed program."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from reqlang.errors import RuleError
from reqlang.language import limits
from reqlang.language.build import Builder
from reqlang.language.conversions import Conversions
from reqlang.language.declarations import Declarations, claim
from reqlang.language.error_log import ErrorLog, Refused, rule_error, syntax_errors
from reqlang.language.expansion import order_lets
from reqlang.language.expressions import Expressions
from reqlang.language.includes import Resolver, parse_files
from reqlang.language.premises import premise
from reqlang.language.program import Node, Program, Rule, RuleKind
from reqlang.language.rankings import ranking_rules
from reqlang.language.repairs import check_repairs
from reqlang.language.rows import ONLY_IN_DATASET_RULES
from reqlang.language.tolerance import check_tolerance
from reqlang.language.types import Table
from reqlang.language.usage import declared_names
from reqlang_grammar import (
    Diagnostic,
    Source,
    Sources,
    Span,
    allow_depth,
    decode,
    parse_expression,
    tree,
)

_KINDS: dict[str, RuleKind] = {"rule": "rule", "assume": "assumption", "warn": "warning"}


def decode_source(data: bytes, name: str) -> Source:
    with syntax_errors():
        return decode(data, name)


def check(
    source: Source, fill_tables: Callable[[Sequence[Table]], None], resolve: Resolver | None = None
) -> Program:
    """Raises `RuleError` with every error found.

    Rules may name a table's rows, so `fill_tables` is called before they are checked.
    With no `resolve`, an `include` is an error.
    """
    return _check(source, fill_tables, resolve)


def check_without_rows(source: Source, resolve: Resolver | None) -> Program | None:
    """Raises `RuleError` with the errors that a file has whatever its tables hold.

    The program's tables are empty. There is none if a rule could name a row.
    """
    program = _check(source, None, resolve)
    return None if any(table.keyed for table in program.tables) else program


def _check(
    source: Source, fill_tables: Callable[[Sequence[Table]], None] | None, resolve: Resolver | None
) -> Program:
    """With no `fill_tables`, the program lacks the rules that name a row, and must not be used."""
    parsed = parse_files(source, resolve)
    file, errors, build = parsed.joined(), ErrorLog(parsed.sources), Builder()
    declarations = Declarations(file, build, errors)
    conversions = Conversions(declarations, build, errors)
    statements = [statement for statement in file.statements if isinstance(statement, tree.Rule)]
    repairs = [statement for statement in file.statements if isinstance(statement, tree.Repair)]
    lets = order_lets(declarations.lets, [*statements, *repairs], errors)
    tables = tuple(declarations.tables.values())
    if fill_tables is None:
        conversions.members_known &= not any(table.keyed for table in tables)
    elif conversions.members_known:
        fill_tables(tables)

    expressions = Expressions(conversions)
    for let in lets:
        expressions.check_let(let)
    rules = _check_rules(statements, expressions)
    costs = check_repairs(repairs, expressions)
    _report_unmet_words(expressions)
    errors.raise_if_any()

    variables = declarations.variables.values()
    return Program(
        parsed.sources,
        inputs=tuple(variable for variable in variables if variable.role == "input"),
        outputs=tuple(variable for variable in variables if variable.role == "output"),
        tables=tables,
        assumptions=(*ranking_rules(expressions, "input"), *rules["assume"]),
        rules=(*ranking_rules(expressions, "output"), *rules["rule"]),
        declared=declared_names(file, conversions.other_rows.names_read),
        costs=costs,
        dataset_rules=tuple(rules["dataset"]),
        rows=conversions.other_rows.rows if rules["dataset"] else None,
        warnings=tuple(rules["warn"]),
        examples=tuple(each for each in file.statements if isinstance(each, tree.Example)),
    )


def check_claim(program: Program, text: str) -> Node:
    """A condition over the program's own variables, tables and `let`s."""
    source = Source("<claim>", text)
    sources = Sources(*program.sources.files)
    with syntax_errors():
        expression = parse_expression(source, sources.add(source))
    file = parse_files(program.source, program.sources.included).joined()
    errors, build = ErrorLog(sources), Builder()
    declarations = Declarations(file, build, errors, program.tables)
    declarations.adopt(map(build.adopt, program.inputs + program.outputs))
    expressions = Expressions(Conversions(declarations, build, errors))
    name = tree.Name("claim", span=expression.span)
    statements = [tree.Rule("rule", name, None, expression, span=expression.span)]
    with contextlib.suppress(RuleError):
        for let in order_lets(declarations.lets, statements, errors):
            expressions.check_let(let)
        checked = _check_rules(statements, expressions)
        _report_unmet_words(expressions)
        errors.raise_if_any()
        return checked["rule"][0].condition
    found = errors.found.values()
    raise rule_error(sources, [_in_claim(each, expression.span, sources) for each in found])


def _in_claim(diagnostic: Diagnostic, claimed: Span, sources: Sources) -> Diagnostic:
    source, _ = sources.local(diagnostic.span)
    if source is sources.files[-1]:
        return diagnostic
    file = "the rules" if source is sources.root else source.name
    line = sources.place(diagnostic.span).line
    message = f"{diagnostic.message} (in the `let` on line {line} of {file})"
    return Diagnostic(message, claimed, diagnostic.help)


def _check_rules(
    statements: Sequence[tree.Rule], expressions: Expressions
) -> dict[str, list[Rule]]:
    errors = expressions.errors
    rules: dict[str, list[Rule]] = {word: [] for word in _KINDS}
    rules["dataset"] = []
    names: dict[str, tree.Name] = {}
    terms = 0
    for statement in statements:
        claim(statement.name, names, errors)
        expressions.next_rule()
        with contextlib.suppress(Refused):
            condition = expressions.condition(statement.condition, {})
            terms += condition.size
            if terms > limits.MAX_TERMS:
                errors.stop(limits.TOO_MANY_TERMS, statement.name.span)
            allow_depth(condition.depth)
            outputs = sorted((v.owner or v).name for v in condition.free if v.role == "output")
            if statement.word == "assume" and outputs:
                errors.refuse(
                    f"an assumption is about inputs alone, but this reads `{outputs[0]}`",
                    statement.condition.span,
                    "make it a `rule`",
                )
            message, template = _message(statement.message, expressions)
            applies = premise(expressions, statement.condition)
            rule = Rule(
                statement.name.text,
                message,
                condition,
                statement.span,
                applies,
                template,
                expressions.c.origins,
                kind=_KINDS[statement.word],
                tolerance=check_tolerance(statement, errors),
                written=statement.condition.span,
            )
            if not statement.dataset and expressions.c.other_rows.are_read_by(rule.reads):
                help = f"write `dataset {statement.word}`" if statement.word != "assume" else None
                errors.refuse(ONLY_IN_DATASET_RULES, statement.condition.span, help)
            whole = statement.dataset and not expressions.c.other_rows.rows.is_per_row(rule)
            if whole and statement.tolerance:
                message = "this rule has one verdict for all the data, so no rows to tolerate"
                errors.refuse(message, statement.tolerance.span, "put the margin in its condition")
            rules["dataset" if statement.dataset else statement.word].append(rule)
    return rules


def _message(
    written: tree.String | tree.Template | None, expressions: Expressions
) -> tuple[str | None, tuple[str | Node, ...]]:
    """The text with no values in it, and the parts of one that has some."""
    if not isinstance(written, tree.Template):
        return None if written is None else written.text, ()
    c = expressions.c
    text, parts = written.texts[0], list[str | Node](written.texts[:1])
    for field, after in zip(written.fields, written.texts[1:], strict=True):
        node = c.settle(c.spelt(expressions.term(field, {})))
        allow_depth(node.depth)
        parts += node, after
        text += f"{{{c.origins.text(field.span)}}}{after}"
    return text, tuple(parts)


def _report_unmet_words(expressions: Expressions) -> None:
    """A misspelt word is an error also where it meets no type, as in a `let` that is not used."""
    conversions = expressions.c
    if not conversions.members_known:
        return
    unmet = {word.text for word in expressions.bare_words.values()}
    declared = conversions.declarations
    for enum in [*declared.enums, *(table.row_type for table in declared.tables.values())]:
        if unmet:  # A large table's codes are slow to find.
            unmet -= unmet & enum.codes.keys()
    for span, word in expressions.bare_words.items():
        if word.text in unmet and span not in conversions.errors.found:
            conversions.report_stray(word)
