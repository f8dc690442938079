"""Learning with a verifier."""

from reqlang._released import keep_old_names
from reqlang.learn.measuring import Measurement, measure
from reqlang.learn.measuring_bounds import TaggerBounds
from reqlang.learn.selection import Selection, select
from reqlang.learn.tagger import NotFitted, SequenceTagger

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
