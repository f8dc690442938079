"""A program and an x become a formula for a solver."""
