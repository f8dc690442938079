"""Text from a language model that obeys rules, for Hugging Face transformers."""

from reqlang.errors import needing_extra

with needing_extra("generate", "PyTorch and transformers"):
    import torch  # noqa: F401
    import transformers  # noqa: F401

from reqlang.generate.generation import generate
from reqlang.generate.processor import RuleProcessor

__all__ = ["RuleProcessor", "generate"]
