"""A batch's logits, checked against the outputs and laid out as the diagram's weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from reqlang.data.columns import Array, Mask
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.program import Variable
from reqlang.language.types import BOOL, SeqType
from reqlang.scores.layout import Layout, item_space
from reqlang.scores.reading import for_each, padded_lengths
from reqlang.scores.tables import score_array
from reqlang.scores.weights import INFINITE
from reqlang.torch import targets
from reqlang.torch.tensors import Tensors
from reqlang.wording import counted, given, listed, named


def floats(value: object, what: str) -> Tensor:
    if not isinstance(value, Tensor) or not value.is_floating_point():
        found = f"one of {value.dtype}" if isinstance(value, Tensor) else given(value)
        raise DataError(f"`{what}` must be a tensor of floats, got {found}")
    return value


def widened(tensor: Tensor) -> Tensor:
    """In the precision of the sums. An infinite logit is a preference, as it is in `verify`."""
    return tensor.to(Tensors(tensor.device).dtype).clamp(-INFINITE, INFINITE)


def label_logits(logits: object, name: str, size: int, is_bool: bool) -> Tensor:
    """(n, K). A bool's single logit becomes a pair."""
    tensor = floats(logits, "logits")
    if is_bool and tensor.ndim and tensor.shape[1:] in ((), (1,)):
        tensor = tensor.reshape(-1, 1)
        return torch.cat([torch.zeros_like(tensor), tensor], 1)
    if tensor.shape[1:] != (size,):
        raise _wrong_shape(name, tensor, f"(n, {size})")
    return tensor


def _wrong_shape(name: str, tensor: Tensor, expected: str) -> DataError:
    shape = tuple(tensor.shape)
    return DataError(f"the logits of {named(name)} have the shape {shape}: expected {expected}")


class Logits:
    """`mask`, `lengths` and `transitions` are for the one sequence, or mappings by name.

    A sequence's table has its kept positions first. With `truth`, those tagged −100 are not kept.
    """

    def __init__(
        self,
        outputs: Sequence[Variable],
        logits: Any,
        mask: Any,
        lengths: Any,
        transitions: Any,
        truth: Mapping[str, Any] | None = None,
    ) -> None:
        self._outputs, self._original = outputs, logits
        sequences = [output.name for output in outputs if isinstance(output.type, SeqType)]
        stated = for_each(lengths, sequences, "lengths")
        links = for_each(transitions, sequences, "transitions")
        masks = for_each(mask, sequences, "mask")
        self.lengths: dict[str, Array] = {}
        self.tags: dict[str, list[list[Any]]] = {}  # The true sequences.
        self._orders: dict[str, Tensor] = {}  # Where each position of a table came from.
        self._transitions_of: dict[int, Tensor] = {}
        tables = []
        for at, (output, own) in enumerate(zip(outputs, _by_output(outputs, logits), strict=True)):
            name, space = output.name, item_space(output)
            if space is None:
                raise UnsupportedError(f"{named(name)} is {output.type.spelling}: it has no logits")
            if isinstance(output.type, SeqType):
                table, kept = _sequences(name, space.size, own, stated.get(name), masks.get(name))
                if truth is not None:
                    self.tags[name], kept = targets.tags(space, truth[name], kept, name in masks)
                self.lengths[name] = _lengths(name, output.type.length, kept)
                if (kept[:, 1:] > kept[:, :-1]).any():
                    order = Tensors(table.device).indices(np.argsort(~kept, axis=1, kind="stable"))
                    self._orders[name] = order[:, :, None].expand_as(table)
                    table = table.gather(1, self._orders[name])
                if name in links:
                    self._transitions_of[at] = _transitions(links[name], space.size)
            else:
                table = label_logits(own, name, space.size, output.type == BOOL)
            tables.append(table)
        if len({(len(table), table.device) for table in tables}) > 1:
            raise DataError("`logits` must have as many rows for each output, all on one device")
        self.size, self.tensors = len(tables[0]), Tensors(tables[0].device)
        self.dtype = torch.promote_types(tables[0].dtype, torch.float32)
        self.tables = list(map(widened, tables))
        self.chained = tuple(self._transitions_of)

    def weights(self, layout: Layout, rows: Array) -> Tensor:
        """(slots, rows), for rows whose sequences have the layout's lengths."""
        picked = None if len(rows) == self.size else self.tensors.indices(rows)
        blocks = []
        for at, (part, table) in enumerate(zip(layout.parts, self.tables, strict=True)):
            own = table[:, : part.count] if table.ndim == 3 else table
            own = own if picked is None else own.index_select(0, picked)
            blocks.append(own.flatten(1).T)
            if at in self._transitions_of:
                blocks.append(
                    self._transitions_of[at].to(own.device).reshape(-1, 1).expand(-1, len(rows))
                )
        return torch.cat(blocks)

    def shaped(self, tables: Sequence[Tensor]) -> Any:
        """Tables like `tables`, in the form that the logits came in."""
        found = {}
        pieces = zip(self._outputs, _by_output(self._outputs, self._original), tables, strict=True)
        for output, original, table in pieces:
            own: Any = table.to(self.dtype)
            if output.name in self._orders:
                own = own.scatter(1, self._orders[output.name], own)
            if not isinstance(original, Tensor):
                own = [row[: len(first)] for row, first in zip(own, original, strict=True)]
            elif original.shape != own.shape:
                own = own[:, 1].reshape(original.shape)
            found[output.name] = own
        if isinstance(self._original, Mapping):
            return found
        return own if len(found) == 1 else torch.stack(list(found.values()), 1)


def _by_output(outputs: Sequence[Variable], logits: Any) -> Sequence[Any]:
    names = [output.name for output in outputs]
    if isinstance(logits, Mapping) and logits.keys() >= set(names):
        return [logits[name] for name in names]
    if len(names) == 1 and not isinstance(logits, Mapping):
        return [logits]
    vector = isinstance(logits, Tensor) and logits.shape[1:] == (len(names),)
    if vector and all(output.type == BOOL for output in outputs):
        return list(logits.unbind(1))
    raise DataError(
        f"`logits` must be a mapping from each of {listed(map(named, names))} to a tensor; "
        f"one of shape (n, {len(names)}) serves only where every output is a bool"
    )


def _sequences(name: str, size: int, logits: Any, stated: Any, mask: Any) -> tuple[Tensor, Mask]:
    """The logits as (n, L, K), and which of those positions belong to a sequence."""
    if isinstance(logits, list | tuple) and logits:
        for row in logits:
            if floats(row, "logits").shape[1:] != (size,):
                raise _wrong_shape(name, row, f"(L, {size}) in each row")
        table, stated = pad_sequence(list(logits), batch_first=True), list(map(len, logits))
    elif (table := floats(logits, "logits")).shape[2:] != (size,):
        raise _wrong_shape(name, table, f"(n, L, {size})")
    kept = np.arange(table.shape[1]) < padded_lengths(stated, *table.shape[:2])[:, None]
    if mask is not None:
        flags = score_array(mask, "mask")
        if flags.shape != kept.shape or not np.isin(flags, (0, 1)).all():
            raise DataError(
                f"`mask` has the shape {flags.shape}: expected {kept.shape}, "
                "with 1 for each position of a sequence, and 0 for any other"
            )
        kept &= flags == 1
    return table, kept


def _lengths(name: str, declared: int | None, kept: Mask) -> Array:
    lengths: Array = kept.sum(axis=1)
    if declared is not None and (wrong := lengths != declared).any():
        row = int(np.argmax(wrong))
        raise DataError(
            f"`logits` has {counted(int(lengths[row]), 'position')} in row {row}: "
            f"{named(name)} has {declared:,}"
        )
    return lengths


def _transitions(transitions: object, size: int) -> Tensor:
    table = floats(transitions, "transitions")
    if table.shape != (size, size):
        shape = tuple(table.shape)
        raise DataError(f"`transitions` has the shape {shape}: expected {(size, size)}")
    return widened(table)
