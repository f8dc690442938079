"""Learning with a verifier."""

from reqlang._released import keep_old_names
from reqlang.learn.measuring import Measurement, measure
from reqlang.learn.selection import Selection, select
from reqlang.learn.tagger import NotFitted, SequenceTagger
from reqlang.learn.tagger_bounds import TaggerBounds

__all__ = [
    "Measurement",
    "NotFitted",
    "Selection",
    "SequenceTagger",
    "TaggerBounds",
    "measure",
    "select",
]

keep_old_names(__name__)
