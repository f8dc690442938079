"""Keep, repair or reject: `row.py` decides for one x, and `batch.py` for many."""

from reqlang._released import keep_old_names

keep_old_names(__name__)
