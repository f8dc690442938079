"""How large a rule file may be, once it is parsed."""

MAX_RULES = 100_000
MAX_TERMS = 5_000_000
# A range whose ends come from data cannot be refused at load. Past this size, it is unknown.
MAX_RANGE = MAX_TERMS
