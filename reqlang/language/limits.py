"""How large a rule file may be once it is parsed. The grammar has the limits on its text."""

from reqlang_grammar import MAX_DIGITS, MAX_NESTING

MAX_TERMS = 5_000_000
# A range whose ends come from data cannot be refused at load. Past this size, it is unknown.
MAX_RANGE = MAX_TERMS
# The same for such a range with others inside or round it, by the steps that they take together.
MAX_STEPS = 100_000_000
# Each member of a range in braces will be compared with something.
TERMS_PER_MEMBER = 3
MAX_LEVELS = 32  # Of a nested type.
MAX_PARTS = 10_000  # Of all the nested inputs and outputs, once their types are written out.
NUMBER_BOUND = 10**MAX_DIGITS
# Even 2 has too many digits when raised to a higher power.
MAX_DEGREE = NUMBER_BOUND.bit_length() - 1
# A constant factor of this many bits counts as a degree. That is lenient enough for
# `(1 + rate / 1200) ** 360`, and still stops a value that would take minutes to compute.
BITS_PER_DEGREE = 100

TOO_MANY_TERMS = (
    f"this is past the limit of {MAX_TERMS:,} terms, once `let`s and quantifiers are expanded"
)
TOO_DEEP = f"this is past the limit of {MAX_NESTING} levels of nesting, once `let`s are expanded"
TOO_MANY_DIGITS = f"this is past the limit of {MAX_DIGITS} digits for a number, powers included"


class PastLimit(Exception):
    """Raised where the place is not known. The checker adds it."""
