"""Judges the rules about a whole data set, a part of the data at a time."""
