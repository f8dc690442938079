"""Types, names, the checker, the typed program and its limits."""
