"""X as a `DataLoader` hands it over."""

from __future__ import annotations

from collections.abc import Mapping

from torch import Tensor

from reqlang.errors import DataError
from reqlang.verifier import Verifier
from reqlang.wording import named


def refuse_transposed(rules: Verifier, X: object, logits: object) -> None:
    """`default_collate` turns rows of lists into a list of positions, which may pass for rows."""
    if not isinstance(X, Mapping):
        return
    rows = _rows(logits)
    for field in rules.constraint.inputs or ():
        column = X.get(field.name)
        if isinstance(column, list) and column and all(_spans(item, rows) for item in column):
            raise DataError(
                f"{named(field.name)} is a list of tensors or tuples as long as the batch, which "
                "is how `default_collate` transposes lists. Give a list for each row, with a "
                "`collate_fn` that leaves them alone, or one tensor of the shape (n, L)"
            )


def _rows(logits: object) -> int | None:
    if isinstance(logits, Mapping):
        return _rows(next(iter(logits.values()), None))
    if isinstance(logits, Tensor):
        return len(logits) if logits.ndim else None
    return len(logits) if isinstance(logits, list | tuple) else None


def _spans(item: object, rows: int | None) -> bool:
    if isinstance(item, Tensor):
        return item.shape[:1] == (rows,)
    return isinstance(item, tuple) and len(item) == rows
