"""A small two-valued formula type, and one module for each way to solve it."""
