"""The rules of credit.req, written by hand for Polars, pandera and Z3."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
import polars as pl
import z3
from credit_rules import LABELS, MEMBERS, RANGES, conditions


def polars_validators(frame: pl.DataFrame) -> dict[str, Callable[[], dict[str, int]]]:
    """Each way to count, for every rule and column, the rows that fail it."""
    rules = conditions(pl.col, lambda name, member: pl.col(name) == member)
    common = {name: rule() for name, rule in rules.items()}
    for name, (low, high) in RANGES.items():
        common[name] = pl.col(name) >= low if high is None else pl.col(name).is_between(low, high)
    enums = [pl.col(name).cast(pl.Enum(members), strict=False) for name, members in MEMBERS.items()]
    styles = {
        "Enum casts": (enums, {name: pl.col(name).is_not_null() for name in MEMBERS}),
        "is_in": ([], {name: pl.col(name).is_in(members) for name, members in MEMBERS.items()}),
        "==": (
            [],
            {
                name: pl.any_horizontal(pl.col(name) == m for m in members)
                for name, members in MEMBERS.items()
            },
        ),
    }

    def validator(
        casts: list[pl.Expr], members: dict[str, pl.Expr], engine: Any
    ) -> Callable[[], dict[str, int]]:
        counts = {name: pl.len() - check.sum() for name, check in (common | members).items()}
        if engine == "eager":
            return lambda: frame.with_columns(casts).select(**counts).row(0, named=True)
        query = frame.lazy().with_columns(casts).select(**counts)
        return lambda: query.collect(engine=engine).row(0, named=True)

    return {
        f"Polars, {engine}, {style}": validator(*parts, engine)
        for style, parts in styles.items()
        for engine in ("eager", "in-memory", "streaming")
    }


def pandera_validators(frame: pd.DataFrame) -> dict[str, Callable[[], dict[str, int]]]:
    """Each way to count the rows that fail each check. Only checks that some row fails appear."""

    def rule_check(name: str, examples: int | None) -> pa.Check:
        def holds(data: pd.DataFrame) -> pd.Series:
            verdicts = conditions(data.get, lambda column, member: data[column] == member)[name]()
            failures[name] = len(verdicts) - int(verdicts.sum())
            return verdicts

        return pa.Check(holds, name=name, n_failure_cases=examples)

    def validator(examples: int | None) -> Callable[[], dict[str, int]]:
        columns = {
            name: pa.Column(checks=pa.Check.isin(members)) for name, members in MEMBERS.items()
        }
        for name, (low, high) in RANGES.items():
            columns[name] = pa.Column(
                int, pa.Check.ge(low) if high is None else pa.Check.in_range(low, high)
            )
        names = conditions(frame.get, np.equal)
        schema = pa.DataFrameSchema(columns, [rule_check(name, examples) for name in names])

        def validate() -> dict[str, int]:
            failures.clear()
            try:
                schema.validate(frame, lazy=True, inplace=True)
            except pa.errors.SchemaErrors as errors:
                return {e.check.name: failures[e.check.name] for e in errors.schema_errors}
            return {}

        return validate

    failures: dict[str, int] = {}
    return {"pandera": validator(None), "pandera, 3 failure cases": validator(3)}


def z3_verifier(
    rows: list[dict[str, Any]], solver: z3.Solver
) -> Callable[[Mapping[str, Any], list[float]], str]:
    """A function that gives a row's best feasible label. Every term that it asserts is prebuilt."""
    variables = {name: z3.Int(name) for name in RANGES | MEMBERS}
    equal = {
        (name, member): variables[name] == code
        for name, members in MEMBERS.items()
        for code, member in enumerate(members)
    }
    equal |= {(name, row[name]): variables[name] == row[name] for name in RANGES for row in rows}
    solver.add([rule() for rule in conditions(variables.get, lambda *pair: equal[pair]).values()])
    for name, (low, high) in RANGES.items():
        solver.add(variables[name] >= low, True if high is None else variables[name] <= high)
    inputs = [name for name in variables if name != "credit_risk"]
    context, handle = solver.ctx.ref(), solver.solver

    def verify(row: Mapping[str, Any], scores: list[float]) -> str:
        solver.push()
        try:
            for name in inputs:  # `solver.add` would spend longer on coercions than Z3 on solving.
                z3.Z3_solver_assert(context, handle, equal[name, row[name]].as_ast())
            for label in LABELS if scores[0] >= scores[1] else LABELS[::-1]:
                if solver.check(equal["credit_risk", label]) == z3.sat:
                    return label
            raise ValueError(f"no label is feasible for {row}")
        finally:
            solver.pop()

    return verify
