"""Tensors on one device, as the diagram's sums need them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from reqlang.data.columns import Array
from reqlang_solvers.diagram.sums import Sums, Sweep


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

    def softmax(self, table: Tensor) -> Tensor:
        return table.softmax(1)

    def log_sum_exp(self, table: Tensor) -> Tensor:
        if table.shape[1] == 2 and not table.requires_grad:  # Its second derivative may be NaN.
            return torch.logaddexp(*table.unbind(1))
        return table.logsumexp(1)

    def add_up(self, table: Tensor, lines: Tensor, size: int) -> Tensor:
        return table.new_zeros((size, table.shape[1])).index_add_(0, lines, table)


def log_total(weights: Tensor, sums: Sums, given: Array | None) -> Tensor:
    """The log of each row's sum over its feasible outputs."""
    total: Tensor = _LogTotal.apply(weights, _Pass(sums, given))  # type: ignore[no-untyped-call]
    return total


@dataclass
class _Pass:
    """Carries the sweep from `forward`, which `torch.func` gives no context, to `backward`."""

    sums: Sums
    given: Array | None
    sweep: Sweep | None = None

    def run(self, weights: Tensor) -> Sweep:
        return self.sums.sweep(weights, self.given)


class _LogTotal(torch.autograd.Function):
    """A sweep's totals. Recording each of its many small steps would cost more than they do."""

    @staticmethod
    def forward(weights: Tensor, work: _Pass) -> Any:
        work.sweep = work.run(weights)
        return work.sweep.total.clone()  # The context must not hold its own output.

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        weights, ctx.work = inputs
        ctx.save_for_backward(weights)
        ctx.save_for_forward(weights)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None]:
        sweep = ctx.work.sweep
        if sweep is None or torch.is_grad_enabled():  # For a second derivative.
            sweep = ctx.work.run(*ctx.saved_tensors)
        return ctx.work.sums.gradient(sweep, scale), None

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor, _: None) -> Any:
        sweep = ctx.work.run(*ctx.saved_tensors)
        return (ctx.work.sums.gradient(sweep, torch.ones_like(sweep.total)) * tangent).sum(0)

    @staticmethod
    def vmap(info: Any, axes: tuple[Any, ...], weights: Tensor, work: _Pass) -> tuple[Tensor, int]:
        return torch.vmap(lambda own: work.run(own).total, axes[0])(weights), 0
