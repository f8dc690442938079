"""A tagger's file: a NumPy archive of two arrays and a JSON header. See docs/structured.md."""

from __future__ import annotations

import datetime
import io
import json
import os
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from fractions import Fraction
from itertools import count
from numbers import Integral
from pathlib import Path
from typing import Any, SupportsFloat, TypeVar, get_args

import numpy as np

from reqlang.core.arguments import choice, seconds
from reqlang.data.columns import Array
from reqlang.data.values import public
from reqlang.engines.problem import EngineName, Problem
from reqlang.errors import DataError, ReqlangError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.io.rule_files import compile_program
from reqlang.io.writing import open_output
from reqlang.language.types import NumberType, SeqType, SetType, Type, Value
from reqlang.learn.tags import check_size, tag_space
from reqlang.learn.training import STAGES, UPDATES, Run, Setup
from reqlang.theory import arguments
from reqlang.verifier import Verifier
from reqlang.wording import cause_of, escaped, given
from reqlang_grammar import Sources

_FORMAT, _VERSION = "reqlang.SequenceTagger", 1
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class FittedState:
    """All that `fit` finds."""

    verifier: Verifier | None
    classes: list[Any]
    vocabulary: dict[str, int]  # In the order of the rows of `coef`.
    coef: Array
    transitions: Array
    infeasible: Array
    skipped: Array
    run: Run
    setup: Setup


def write_model(
    path: str | os.PathLike[str], model: FittedState, parameters: dict[str, Any]
) -> None:
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "parameters": parameters,
        "rules": model.verifier and _rules(model.verifier),
        "classes": model.classes,
        "features": list(model.vocabulary),
        "infeasible": model.infeasible.tolist(),
        "skipped": model.skipped.tolist(),
        "mistakes_by_epoch": model.run.mistakes_by_epoch,
        "dominated": model.run.dominated,
        "setup": asdict(model.setup),
    }
    # As escapes, two lone surrogates in a row would come back as one character.
    text = json.dumps(header, ensure_ascii=False, default=_to_json).encode(errors="surrogatepass")
    with open_output(_path(path), inputs=()) as file:
        try:
            np.savez_compressed(
                file.stream,
                header=np.frombuffer(text, dtype=np.uint8),
                coef=np.asarray(model.coef, dtype=float),
                transitions=np.asarray(model.transitions, dtype=float),
            )
        except OSError as error:
            raise DataError(f"{escaped(str(path))}: cannot be written: {cause_of(error)}") from None


def read_model(
    path: str | os.PathLike[str], build: Callable[[FittedState, dict[str, Any]], T]
) -> T:
    """`build` takes the model and the parameters. What it refuses counts as damage."""
    path = _path(path)
    name = escaped(str(path))
    try:
        data = path.read_bytes()
    except (OSError, ValueError) as error:
        raise DataError(f"{name} cannot be read: {cause_of(error)}") from None
    header: Any = None
    try:
        if data.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if "header.npy" in archive.namelist():
                    text = _array(archive, "header").tobytes().decode(errors="surrogatepass")
                    header = json.loads(text)
                if not isinstance(header, dict) or header.get("format") != _FORMAT:
                    header = None
                elif arguments.count("version", header["version"], 1) == _VERSION:
                    return build(_model(header, archive), header["parameters"])
    except zipfile.BadZipFile:
        raise DataError(f"{name} is damaged: it is cut short, or its bytes have changed") from None
    except KeyError as error:
        raise DataError(f"{name} is damaged: it lacks {given(error.args[0])}") from None
    except Exception as error:  # The archive, zlib, NumPy and JSON each have errors of their own.
        cause = error if isinstance(error, ReqlangError) else escaped(repr(error)[:200])
        raise DataError(f"{name} is damaged: {cause}") from None
    if header is None:
        raise DataError(f"{name} is not a file that `SequenceTagger.save` wrote")
    raise DataError(
        f"{name} is in version {header['version']} of the format, "
        f"and this reqlang reads up to {_VERSION}: upgrade reqlang"
    )


def _path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"expected the path of a model file, got {given(path)}")
    return Path(path)


def _array(archive: zipfile.ZipFile, name: str) -> Array:
    _require(f"{name}.npy" in archive.namelist(), f"it lacks the array `{name}`")
    with archive.open(f"{name}.npy") as member:
        array: Array = np.lib.format.read_array(member, allow_pickle=False)
        _require(not member.read(1), f"`{name}` is too long")  # The checksum is tested at the end.
    return array


def _model(header: dict[str, Any], archive: zipfile.ZipFile) -> FittedState:
    classes, names = _from_json(header["classes"]), header["features"]
    check_size(len(classes))
    _require(len(set(classes)) == len(classes), "a tag is listed twice")
    vocabulary = dict(zip(names, count()))
    _require(set(map(type, names)) <= {str}, "a feature's name is no string")
    _require(len(vocabulary) == len(names), "a feature is listed twice")
    coef, transitions = _array(archive, "coef"), _array(archive, "transitions")
    for table, rows in ((coef, len(names)), (transitions, len(classes))):
        _require(table.shape == (rows, len(classes)), "the weights have the wrong shape")
        _require(table.dtype.kind == "f" and np.isfinite(table).all(), "a weight is not finite")
    verifier = None
    if (rules := header["rules"]) is not None:
        choice("engine", rules["engine"], get_args(EngineName))
        tables = {
            table: {name: _from_json(cells) for name, cells in columns.items()}
            for table, columns in rules["tables"].items()
        }
        sources, timeout = Sources.from_dict(rules), seconds(rules["timeout"])
        program = compile_program(sources.root, tables, sources.included)
        kept = rules.get("dataset_rules", True)
        rule_file = RuleFile(program if kept else program.without_dataset_rules())
        verifier = Verifier(Problem(rule_file, rules["engine"], timeout))
        _require(list(tag_space(verifier).members) == classes, "the rules declare other tags")
    infeasible, skipped, mistakes = (
        np.array([arguments.count(key, number, 0) for number in header[key]], np.intp)
        for key in ("infeasible", "skipped", "mistakes_by_epoch")
    )
    run = Run(tuple(mistakes.tolist()), header["dominated"] is True)
    record = infeasible, skipped, run, _setup(header.get("setup", header["parameters"]))
    return FittedState(verifier, classes, vocabulary, coef, transitions, *record)


def _setup(stated: dict[str, Any]) -> Setup:
    update, when = stated["update"], stated["when"]
    choice("update", update, UPDATES)
    choice("when", when, STAGES)
    return Setup(update, arguments.positive("rho", stated["rho"]), when, stated.get("data"))


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise DataError(fault)


def _rules(verifier: Verifier) -> dict[str, Any]:
    problem, program = verifier.problem, verifier.problem.rule_file("`save`").program
    tables = {
        table.name: {f.name: [_exact(f.type, c) for c in table.cells[f.name]] for f in table.fields}
        for table in program.tables
    }
    settings = {
        "timeout": problem.timeout,
        "engine": problem.engine,
        "dataset_rules": not program.left_out,
    }
    return {**program.sources.to_dict(), "tables": tables, **settings}


def _exact(kind: Type, value: Value) -> object:
    """As `public`, but a real is not rounded to a double."""
    if value is not None and isinstance(kind, SetType | SeqType):
        items = sorted(value) if isinstance(kind, SetType) else value
        return [_exact(kind.item, item) for item in items]
    return value if isinstance(kind, NumberType) else public(kind, value)


def _to_json(value: Any) -> object:
    if type(value) is datetime.date:  # A timestamp or a duration is read back from its text.
        return {"date": value.isoformat()}
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Fraction):
        return {"ratio": value.as_integer_ratio()}
    return float(value) if isinstance(value, SupportsFloat) else str(value)


def _from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_from_json, value))
    if not isinstance(value, dict):
        return value
    if "date" in value:
        return datetime.date.fromisoformat(value["date"])
    numerator, denominator = value["ratio"]
    return Fraction(numerator, denominator)
