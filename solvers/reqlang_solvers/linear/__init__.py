"""The nearest point in doubles under linear rules over reals, for many rows at once.

It never proves that a row is infeasible. It answers only where the point holds exactly and a
dual bound shows that none is nearer.
"""
