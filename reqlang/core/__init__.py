"""Keep, repair or reject: `row.py` decides for one x, and `batch.py` for many."""
