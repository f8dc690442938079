"""Learning with a verifier."""
