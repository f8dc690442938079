"""The checker's entry points: a whole file, or one claim about a file that has been checked."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

from reqlang.errors import RuleError
from reqlang.language.build import Builder
from reqlang.language.checker.conversions import Conversions
from reqlang.language.checker.declarations import Declarations
from reqlang.language.checker.expansion import order_lets
from reqlang.language.checker.expressions import ExpressionChecker
from reqlang.language.checker.repairs import check_repairs
from reqlang.language.checker.rules import check_rules, ranking_rules
from reqlang.language.checker.usage import declared_names
from reqlang.language.error_log import ErrorLog, rule_error, syntax_errors
from reqlang.language.includes import Resolver, parse_files
from reqlang.language.program import Node, Program
from reqlang.language.types import Table
from reqlang_grammar import Diagnostic, Source, Sources, Span, parse_expression, tree


def check(
    source: Source,
    fill_tables: Callable[[Sequence[Table]], None] | None,
    resolve: Resolver | None = None,
) -> Program:
    """The typed program of a file. Raises `RuleError` with every error found.

    Rules may name a table's rows, so `fill_tables` is called before they are checked. Without it,
    the program lacks the rules that name a row. With no `resolve`, an `include` is an error.
    """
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

    expressions = ExpressionChecker(conversions)
    for let in lets:
        expressions.check_let(let)
    rules = check_rules(statements, expressions)
    costs = check_repairs(repairs, expressions)
    _report_unknown_words(expressions)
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


def check_without_rows(source: Source, resolve: Resolver | None) -> Program | None:
    """Raises `RuleError` with the errors that a file has whatever its tables hold.

    The program's tables are empty. There is none if a rule could name a row.
    """
    program = check(source, None, resolve)
    return None if any(table.keyed for table in program.tables) else program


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
    expressions = ExpressionChecker(Conversions(declarations, build, errors))
    name = tree.Name("claim", span=expression.span)
    statements = [tree.Rule("rule", name, None, expression, span=expression.span)]
    with contextlib.suppress(RuleError):
        for let in order_lets(declarations.lets, statements, errors):
            expressions.check_let(let)
        checked = check_rules(statements, expressions)
        _report_unknown_words(expressions)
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


def _report_unknown_words(expressions: ExpressionChecker) -> None:
    """A misspelt word is an error also where it meets no type, as in a `let` that is not used."""
    conversions = expressions.c
    if not conversions.members_known:
        return
    unknown = {word.text for word in expressions.bare_words.values()}
    declared = conversions.declarations
    for enum in [*declared.enums, *(table.row_type for table in declared.tables.values())]:
        if unknown:  # A large table's codes are slow to find.
            unknown -= unknown & enum.codes.keys()
    for span, word in expressions.bare_words.items():
        if word.text in unknown and span not in conversions.errors.found:
            conversions.report_undeclared(word)
