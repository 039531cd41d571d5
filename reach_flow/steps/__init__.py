"""The step kinds, one per file."""
