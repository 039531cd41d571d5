"""Walks a workflow, reusing or making one checkpoint at a time."""
