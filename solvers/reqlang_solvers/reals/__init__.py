"""The nearest and the least point of any formula over numbers, by plain calls of Z3."""
