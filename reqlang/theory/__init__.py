"""Generalisation bounds for a model behind a verifier, as plain functions of arrays."""

from reqlang.theory.bound import Bound
from reqlang.theory.complexity import Complexity, label_functions, local_rademacher, rademacher
from reqlang.theory.linear import kernel_complexity, linear_complexity
from reqlang.theory.losses import margins, ramp
from reqlang.theory.theorems import inference_bound, local_bound, margin_bound, xi

__all__ = [
    "Bound",
    "Complexity",
    "inference_bound",
    "kernel_complexity",
    "label_functions",
    "linear_complexity",
    "local_bound",
    "local_rademacher",
    "margin_bound",
    "margins",
    "rademacher",
    "ramp",
    "xi",
]
