"""Rules become the rows of a mixed-integer linear program.

The column evaluator computes all that reads no output, so x's values become coefficients, and a
loop is lowered for all of its items at once. The program allows every y that the rules do.

`cells.py` gives the outputs their columns, and `indexing.py` prepares the rules. Then
`conditions.py` and `arithmetic.py` lower them. Most of their steps take these arguments:

- `cases`: the items of the loops round a node, each with its x.
- `escape`: a sum that is at least 1 wherever some other part of the rule may hold instead. What the
  step adds need be right only where that is 0. An unknown value makes a comparison neither true nor
  false, so there it simply requires an escape.
- `side`: whether a number is needed `EXACTLY`, or a bound `ABOVE` or `BELOW` it will do.
"""
