"""Inner loops, which Numba compiles when they are first called.

A kernel is a module-level function of numbers and arrays. Its annotations fix their types, so it
is compiled once: `int`, `float`, `bool`, or `Annotated[Array, "float64[:, ::1]"]` in Numba's
notation. `const` before an array's type promises not to write to it, and so admits a read-only
array too. Any other type or layout raises `TypeError`.

A kernel holds no GIL, checks no bounds, and sees neither Ctrl-C nor the clock, so give each call
a bounded piece of work. It may call other kernels, and read constants, by their global names.
"""

from __future__ import annotations

import hashlib
import inspect
import marshal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from types import FunctionType
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from reqlang_solvers.forks import compiling
from reqlang_solvers.solver import one_off

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = Annotated[Array, "const float64[::1]"]
FloatTable: TypeAlias = Annotated[Array, "const float64[:, ::1]"]
Ints: TypeAlias = Annotated[Array, "const int64[::1]"]
IntTable: TypeAlias = Annotated[Array, "const int64[:, ::1]"]
FloatsOut: TypeAlias = Annotated[Array, "float64[::1]"]
FloatTableOut: TypeAlias = Annotated[Array, "float64[:, ::1]"]
IntsOut: TypeAlias = Annotated[Array, "int64[::1]"]
FlagsOut: TypeAlias = Annotated[Array, "boolean[::1]"]

# For an index in the hottest loops. Numba tests a signed one, which may count from the end.
unsigned = np.uint64

F = TypeVar("F", bound=Callable[..., Any])

_SCALARS = {int: "int64", float: "float64", bool: "boolean"}
_declared: list[Callable[..., Any]] = []
_compiled: dict[Callable[..., Any], Any] = {}
_argument_types: set[Any] = set()  # Kept alive, since Numba holds its types only weakly.


def kernel(function: F) -> F:
    """Declare a kernel. It takes its arguments by position."""
    native = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal native
        if native is None:
            native = compiled(call)
        return native(*arguments)

    call.is_kernel = True  # type: ignore[attr-defined]
    _declared.append(call)
    return cast(F, call)


def compiled(declared: F) -> F:
    """Compile a kernel now, or load it from the cache."""
    if declared not in _compiled:
        # Ctrl-C would leave Numba half imported, and only the main thread gets that.
        with one_off():
            if threading.current_thread() is threading.main_thread():
                pool = ThreadPoolExecutor(1, "reqlang compiler")
                done = pool.submit(_compile_once, declared)
                pool.shutdown(wait=False)
                done.result()
            else:
                _compile_once(declared)
    return cast(F, _compiled[declared])


def _compile_once(declared: Callable[..., Any]) -> None:
    with compiling():
        if declared not in _compiled:
            _compiled[declared] = _compile(inspect.unwrap(declared))


def compile_all() -> None:
    """Compile the kernels of all the modules that have been imported."""
    for declared in _declared.copy():
        compiled(declared)


def split_work(work: Array, most: int) -> Iterator[slice]:
    """Runs of rows whose `work` adds up to at most so much. A row with more is a run alone."""
    ends, first = work.cumsum(), 0
    while first < len(work):
        stop = max(int(ends.searchsorted(ends[first] - work[first] + most, "right")), first + 1)
        yield slice(first, stop)
        first = stop


def _compile(function: FunctionType) -> Any:
    import numba

    used = _globals_used(function)
    called = {name: compiled(it) for name, it in used.items() if hasattr(it, "is_kernel")}
    linked = FunctionType(function.__code__, function.__globals__ | called)
    signature = tuple(map(_numba_type, _parameter_types(function)))
    _make_argument_types(signature)
    # Numba's cache sees only the kernel's own file, so the rest goes into the entry's name.
    inputs = [it.__qualname__ for it in called.values()]
    inputs += [repr(it) for it in used.values() if isinstance(it, int | float)]
    inputs.append(repr(numba.config.BOUNDSCHECK))  # type: ignore[attr-defined]
    digest = hashlib.sha256(marshal.dumps(function.__code__, 2) + repr(inputs).encode())
    linked.__qualname__ += "_" + digest.hexdigest()[:12]
    try:
        return numba.njit([signature], cache=True, nogil=True)(linked)
    except numba.TypingError:
        raise
    except Exception:  # No folder takes a cache, the disk is full, or an entry is damaged.
        return numba.njit([signature], nogil=True)(linked)


def _make_argument_types(signature: Sequence[Any]) -> None:
    """Make the type of every array that a call may pass, while no other thread compiles.

    Numba numbers a new type without a lock. Threads that each met one at a first call could get
    two numbers for it, and the call with the stale number would raise `TypeError`.
    """
    from numba import types

    for array in (it for it in signature if isinstance(it, types.Array)):
        for layout in ("C", "F", "A"):
            _argument_types.update(array.copy(layout=layout, readonly=it) for it in (False, True))


def _globals_used(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    return {name: known[name] for name in function.__code__.co_names if name in known}


def _parameter_types(function: FunctionType) -> list[str]:
    parameters = inspect.signature(function, eval_str=True).parameters.values()
    return [_SCALARS.get(it.annotation) or it.annotation.__metadata__[0] for it in parameters]


def _numba_type(text: str) -> Any:
    from numba import types

    name, _, axes = text.removeprefix("const ").partition("[")
    if not axes:
        return getattr(types, name)
    layout: Any = "C" if axes.endswith("::1]") else "A"
    return types.Array(getattr(types, name), axes.count(",") + 1, layout, text.startswith("const "))
