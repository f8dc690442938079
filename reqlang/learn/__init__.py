"""Learning with a verifier."""

from reqlang.learn.selection import Selection, select

__all__ = ["Selection", "select"]
