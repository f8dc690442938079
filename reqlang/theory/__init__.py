"""Generalisation bounds for a model behind a verifier, as plain functions of arrays."""

from reqlang._released import keep_old_names
from reqlang.theory.bounds import (
    Bound,
    inference_bound,
    local_bound,
    margin_bound,
    mistake_bound,
    pac_bayes_bound,
    structured_bound,
    xi,
)
from reqlang.theory.complexity import (
    Complexity,
    chain_complexity,
    factor_complexity,
    factor_rademacher,
    kernel_complexity,
    label_functions,
    linear_complexity,
    local_rademacher,
    rademacher,
)
from reqlang.theory.losses import (
    additive_loss,
    margins,
    multiplicative_loss,
    pac_bayes_loss,
    ramp,
    sequence_margins,
)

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

keep_old_names(__name__)
