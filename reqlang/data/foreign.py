"""Other libraries' values, recognised without importing those libraries."""

from __future__ import annotations

import datetime
import numbers
import sys
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from reqlang.language.types.scalars import EPOCH, LAST_DAY


def attribute(record: object, name: str, absent: object = None) -> Any:
    """A field of an object. A method, such as a named tuple's `count`, does not count as one."""
    value = getattr(record, name, absent)
    if isinstance(value, MethodType | BuiltinMethodType):
        return (getattr(record, "model_extra", None) or {}).get(name, absent)
    return value


def is_a(value: object, library: str, *classes: str) -> bool:
    """`isinstance` for a library's classes, by name. It is false if the library is not imported."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c, ()) for c in classes))


def is_sparse(value: object) -> bool:
    """Whether it is one of SciPy's sparse arrays or matrices."""
    return hasattr(type(value), "toarray")


def untensor(value: Any) -> Any:
    """A torch tensor as a NumPy array, and anything else as it is."""
    if not (hasattr(type(value), "detach") and hasattr(type(value), "cpu")):
        return value
    if value.is_nested:
        return list(map(untensor, value.unbind()))
    tensor = value.detach().cpu().to_dense().resolve_conj().resolve_neg()
    try:
        return tensor.numpy()
    except TypeError:  # NumPy has no bfloat16.
        return untensor(tensor.float())
    except RuntimeError:  # Within `torch.func`, a tensor has no memory of its own to share.
        kind = str(tensor.dtype).removeprefix("torch.").replace("bfloat16", "float32")
        return np.array(tensor.tolist(), kind).reshape(tensor.shape)


def series_items(series: Any) -> Any:
    """A series' items. Plain iteration would widen a float32, and NumPy would drop a zone."""
    if is_a(series, "pyarrow", "Array", "ChunkedArray"):
        return list(series)
    if is_a(series, "polars", "Series"):
        naive = str(series.dtype) == "Date" or hasattr(series.dtype, "time_unit")
        naive = naive and getattr(series.dtype, "time_zone", None) is None
        return series.to_numpy() if naive or series.dtype.is_float() else series.to_list()
    return np.asarray(series)


def plain(value: Any) -> Any:
    """A scalar as one of Python's own types, and `None` for every spelling of missing."""
    if value is None or type(value) in (bool, int, str):
        return value
    if isinstance(value, float):
        return None if value != value else float(value)
    if isinstance(value, str):
        return str.__str__(value)  # `str()` of an `Enum` member would be its name.
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, np.generic):
        return _plain_numpy(value)
    if isinstance(value, Decimal):
        return None if value.is_nan() else value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Rational):
        return Fraction(value)
    if type(value).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return None
    if is_a(value, "pyarrow", "Scalar"):
        return _plain_arrow(value)
    value = untensor(value)
    return plain(value[()]) if isinstance(value, np.ndarray) and value.ndim == 0 else value


def _plain_arrow(scalar: Any) -> Any:
    try:
        held = scalar.as_py()
    except (OverflowError, ValueError):  # Python cannot hold it, so no type takes it.
        return scalar
    if not isinstance(held, float | list):
        return plain(held)
    if hasattr(scalar, "value"):  # It is encoded, or of an extension type.
        return plain(scalar.value)
    # `as_py` widens a float32.
    if isinstance(held, list):
        return list(map(plain, scalar.values))
    return plain(scalar.type.to_pandas_dtype()(held))


def _plain_numpy(value: Any) -> Any:
    match value.dtype.kind:
        case "f" if np.isfinite(value):
            printed = np.format_float_scientific(value, unique=True)
            return float(printed) if value.dtype.itemsize <= 8 else Decimal(printed)
        case "f":
            return plain(float(value))
        case "M" | "m" if np.isnat(value):
            return None
        case "M":
            day = value.astype("M8[D]")
            ordinal = int(day.astype(np.int64)) + EPOCH
            whole = day == value and 1 <= ordinal <= LAST_DAY
            return datetime.date.fromordinal(ordinal) if whole else value
        case "b" | "i" | "u":
            return value.item()
    return value
