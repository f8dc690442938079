"""Tensors on one device, as the diagram's sums need them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from reqlang.data.columns import Array
from reqlang_solvers.diagram.sums import Sums


@dataclass(frozen=True)
class Tensors:
    device: torch.device

    @property
    def dtype(self) -> torch.dtype:
        """A loss is the difference of two sums that may each be huge. MPS has no doubles."""
        return torch.float32 if self.device.type == "mps" else torch.float64

    def indices(self, array: Array) -> Tensor:
        with torch.inference_mode(False):  # They are cached, and may later serve for training.
            return torch.tensor(array, dtype=torch.int64, device=self.device)

    def numbers(self, array: Array) -> Tensor:
        return torch.as_tensor(array, dtype=self.dtype, device=self.device)

    def take(self, table: Tensor, lines: Tensor) -> Tensor:
        return table.index_select(0, lines)

    def stack(self, tables: Sequence[Tensor]) -> Tensor:
        return torch.cat(tuple(tables))

    def split(self, table: Tensor, sizes: list[int]) -> Sequence[Tensor]:
        return table.split_with_sizes(sizes)

    def exp(self, table: Tensor) -> Tensor:
        return table.exp()

    def log_sum_exp(self, table: Tensor) -> Tensor:
        if table.shape[1] == 2 and not table.requires_grad:  # Its second derivative may be NaN.
            return torch.logaddexp(*table.unbind(1))
        return table.logsumexp(1)

    def add_up(self, table: Tensor, lines: Tensor, size: int) -> Tensor:
        return table.new_zeros((size, table.shape[1])).index_add(0, lines, table)


class LogTotal(torch.autograd.Function):
    """A sweep's totals. Recording each of its many small steps would cost more than they do."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, sums: Sums, given: Array | None) -> Tensor:
        ctx.save_for_backward(weights)
        ctx.sums, ctx.given, ctx.sweep = sums, given, sums.sweep(weights, given)
        total: Tensor = ctx.sweep.total.clone()  # The context must not hold its own output.
        return total

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None]:
        sweep = ctx.sweep
        if torch.is_grad_enabled():  # For a second derivative.
            sweep = ctx.sums.sweep(*ctx.saved_tensors, ctx.given)
        return ctx.sums.gradient(sweep, scale), None, None
