"""Python values, JSON text and frames become typed columns, and back."""
