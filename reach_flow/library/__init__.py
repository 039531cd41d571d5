"""reach-flow as a Python library: the names that `import reach_flow` gives."""
