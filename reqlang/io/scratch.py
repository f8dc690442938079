"""Temporary files and folders, which are removed even when a signal stops the process."""

from __future__ import annotations

import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_in_use: set[Path] = set()


@contextmanager
def scratch(path: Path) -> Iterator[Path]:
    """Whatever has this path is removed when the block ends, or by `remove_all_scratch`."""
    _in_use.add(path)
    try:
        yield path
    finally:
        _remove(path)
        _in_use.discard(path)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A scratch folder that only this user can enter, by default among the temporary files."""
    # Unlike `mkdtemp`, this knows the name first, so no signal can leave the folder behind.
    with scratch(Path(parent or tempfile.gettempdir(), f".reqlang-{secrets.token_hex(8)}")) as path:
        path.mkdir(mode=0o700)
        yield path


def remove_all_scratch() -> None:
    """Remove every scratch file now, for a process that must stop without unwinding."""
    for path in _in_use.copy():
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
