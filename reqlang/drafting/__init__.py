"""A first rule file: the declarations that fit a data set, or a JSON Schema."""

from reqlang.drafting.draft import draft_rules
from reqlang.drafting.from_schema import draft_from_schema

__all__ = ["draft_from_schema", "draft_rules"]
