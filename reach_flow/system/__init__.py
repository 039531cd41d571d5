"""Child processes, Python workers and files."""
