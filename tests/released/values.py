"""Python values as JSON and back. What JSON lacks is an object of one key, which starts with $."""

import datetime
import importlib
import json
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl

POLARS_TYPES = [pl.Boolean, pl.Int64, pl.Float32, pl.Float64, pl.String, pl.Date, pl.Object]
POLARS_TYPES += [pl.List(kind) for kind in POLARS_TYPES[:-1]]


def encode(value):
    match value:
        case np.ndarray() if value.dtype == bool:
            return {"$bits": [list(value.shape), "".join("01"[bit] for bit in 1 * value.ravel())]}
        case np.ndarray():
            kind = "str" if value.dtype.kind == "U" else str(value.dtype)
            return {"$array": [kind, list(value.shape), encode(value.ravel().tolist())]}
        case np.generic():
            return {"$numpy": [type(value).__name__, encode(value.item())]}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item) for item in value]
        case tuple():
            return {"$tuple": encode(list(value))}
        case set() | frozenset():
            return {f"${type(value).__name__}": sorted(map(encode, value), key=json.dumps)}
        case dict() if all(isinstance(key, str) for key in value):
            return {key: encode(item) for key, item in value.items()}
        case dict():
            return {"$dict": [[encode(key), encode(item)] for key, item in value.items()]}
        case datetime.date() | Decimal() | Fraction():
            return {f"${type(value).__name__}": str(value)}
        case pd.DataFrame():
            cells = {name: [None if c is pd.NA else c for c in value[name]] for name in value}
            return {"$pandas": [[n, str(value[n].dtype), encode(cells[n])] for n in value]}
        case pl.DataFrame():
            return {"$polars": [[c.name, str(c.dtype), encode(c.to_list())] for c in value]}
    raise TypeError(f"a {type(value).__name__} cannot be recorded")


def _polars(columns):
    kinds = {str(kind): kind for kind in POLARS_TYPES}
    return pl.DataFrame([pl.Series(name, cells, kinds[kind]) for name, kind, cells in columns])


def _array(kind, shape, cells):
    flat = np.fromiter(cells, object, len(cells)) if kind == "object" else np.array(cells, kind)
    return flat.reshape(shape)


DECODERS = {
    "$bits": lambda held: _array(bool, held[0], [bit == "1" for bit in held[1]]),
    "$array": lambda held: _array(*held),
    "$numpy": lambda held: getattr(np, held[0])(held[1]),
    "$tuple": tuple,
    "$set": set,
    "$frozenset": frozenset,
    "$dict": dict,
    "$date": datetime.date.fromisoformat,
    "$Decimal": Decimal,
    "$Fraction": Fraction,
    "$pandas": lambda held: pd.DataFrame({n: pd.Series(cells, dtype=t) for n, t, cells in held}),
    "$polars": _polars,
    "$tensor": lambda cells: importlib.import_module("torch").tensor(cells),
    # Short ways to write long arguments.
    "$arange": np.arange,
    "$resize": lambda held: np.resize(*held),
}


def decode(data):
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if len(data) == 1 and (tag := next(iter(data))) in DECODERS:
        return DECODERS[tag](decode(data[tag]))
    return {key: decode(item) for key, item in data.items()}


def near(number, tolerance):
    """A number from which a later answer may differ by tolerance · max(1, |number|)."""
    return {"$near": [float(number), tolerance]}


def differences(recorded, found, place, *, new_keys=False):
    """Where two encoded values differ. Types count, so 1, 1.0 and true are all different."""
    match recorded, found:
        case {"$near": [old, tolerance]}, {"$near": [new, _]}:
            close = math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
            if close or repr(old) == repr(new):
                return
        case dict(), dict() if recorded.keys() == (
            found.keys() & recorded.keys() if new_keys else found.keys()
        ):
            for key, old in recorded.items():
                yield from differences(old, found[key], f"{place}.{key}", new_keys=new_keys)
            return
        case list(), list() if len(recorded) == len(found):
            for index, (old, new) in enumerate(zip(recorded, found, strict=True)):
                yield from differences(old, new, f"{place}[{index}]", new_keys=new_keys)
            return
        case _ if type(recorded) is type(found) and repr(recorded) == repr(found):
            return
    yield f"{place}: the release gave {recorded!r:.500}, and now it is {found!r:.500}"
