"""What a data set looks like to the rules: counts and examples, as text, JSON and HTML."""
