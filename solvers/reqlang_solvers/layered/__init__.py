"""The layered graph that diagrams, automata and trellises share, and max-sum over it."""
