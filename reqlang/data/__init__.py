"""Python values, frames and files become typed columns here, and nowhere else."""
