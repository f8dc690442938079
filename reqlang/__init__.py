"""Write rules in a small logic language, and make any model's output obey them."""
