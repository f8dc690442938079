"""Learning with a verifier."""

from reqlang.learn.selection import Selection, select
from reqlang.learn.tagger import SequenceTagger

__all__ = ["Selection", "SequenceTagger", "select"]
