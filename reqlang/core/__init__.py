"""Keep, repair or reject; results; query counts."""
