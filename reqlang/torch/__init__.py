"""The exact likelihood under rules, and a projection onto them, for PyTorch."""

from reqlang._released import keep_old_names
from reqlang.errors import needing_extra

with needing_extra("torch", "PyTorch"):
    import torch  # noqa: F401

from reqlang.torch.head import VerifiedHead
from reqlang.torch.projection import Projection

__all__ = ["Projection", "VerifiedHead"]

keep_old_names(__name__)
