"""Generalisation bounds for a model behind a verifier, as plain functions of arrays."""

from reqlang.theory.bound import Bound
from reqlang.theory.complexity import Complexity, label_functions, local_rademacher, rademacher
from reqlang.theory.factor_graphs import chain_complexity, factor_complexity, factor_rademacher
from reqlang.theory.linear import kernel_complexity, linear_complexity
from reqlang.theory.losses import margins, ramp
from reqlang.theory.sequence_losses import (
    additive_loss,
    multiplicative_loss,
    pac_bayes_loss,
    sequence_margins,
)
from reqlang.theory.structured import mistake_bound, pac_bayes_bound, structured_bound
from reqlang.theory.theorems import inference_bound, local_bound, margin_bound, xi

__all__ = [
    "Bound",
    "Complexity",
    "additive_loss",
    "chain_complexity",
    "factor_complexity",
    "factor_rademacher",
    "inference_bound",
    "kernel_complexity",
    "label_functions",
    "linear_complexity",
    "local_bound",
    "local_rademacher",
    "margin_bound",
    "margins",
    "mistake_bound",
    "multiplicative_loss",
    "pac_bayes_bound",
    "pac_bayes_loss",
    "rademacher",
    "ramp",
    "sequence_margins",
    "structured_bound",
    "xi",
]
