"""What a rule file means.

`checker` turns text into the typed program of `program.py`, which the rest of reqlang works on.
`types` says what its values are. `functions.py`, `text.py` and `calendar.py` say what its calls do.
"""
