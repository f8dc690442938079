"""A first rule file: the declarations that fit a data set."""

from reqlang.drafting.draft import draft_rules

__all__ = ["draft_rules"]
