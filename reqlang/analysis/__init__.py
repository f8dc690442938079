"""Questions about the rules themselves, over all inputs, and other tools' formats."""
