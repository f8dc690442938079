"""Two-valued formulas, and one module or folder for each way to solve them.

The problems: `formula`, `terms` and `strings` build formulas, `points` evaluates them, and
`objective` says what is optimised.

The ways to solve them:

- `sat` and `smt` decide satisfiability, by PySAT and by Z3. On top of either, `descent` finds the
  least model and `listing` all of them.
- `diagram` compiles a finite problem to one of the graphs of `layered`, for many rows.
- `maxsat` solves a finite problem for one row.
- `linear` takes a few reals for many rows, and `milp` one large program of any numbers.
- `totals` takes whole numbers under one sum, and `reals` any formula over numbers.

The other modules are tools that these share.
"""
