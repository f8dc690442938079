"""The columns of a file that hold the true outputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from reqlang.data.batches import flag_names
from reqlang.errors import DataError
from reqlang.language.types import Field
from reqlang.tasks.sources import Header
from reqlang.wording import listed, named


def truth_fields(outputs: Sequence[Field], column: str) -> list[Field]:
    """With several outputs, `column` is a prefix of their names."""
    several = len(outputs) > 1
    return [replace(each, name=column + each.name if several else column) for each in outputs]


def require_truth(header: Header, outputs: Sequence[Field], column: str) -> None:
    for output, field in zip(outputs, truth_fields(outputs, column), strict=True):
        if not any(map(header.has, [field.name, *flag_names(field)])):
            hint = " (with several outputs, --truth is a prefix)" if len(outputs) > 1 else ""
            raise DataError(
                f"{header.title} has no column {named(field.name)} for the true "
                f"{named(output.name)}{hint}; it has {listed(map(named, header.names))}"
            )
