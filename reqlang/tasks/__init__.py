"""What the commands do: jobs that take a `Verifier` and text, from a file or from arguments."""
