"""The checker, which turns a rule file into a typed program or says what is wrong with it.

Read `programs.py` first. It takes these steps:

1. `declarations.py` makes the types and variables.
2. `expansion.py` orders the `let`s, and refuses a file that would expand past a limit.
3. `rules.py` and `repairs.py` check the other statements, and `expressions.py` their expressions.

An expression is first a term (`terms.py`), and becomes a node once its type is known
(`conversions.py`). Each of the other modules checks one family of expressions. In all of them `c`
is the file's `Conversions`, which also holds its node builder and its error log.
"""

from reqlang.language.checker.programs import check, check_claim, check_without_rows

__all__ = ["check", "check_claim", "check_without_rows"]
