"""The `agent` and `tool` kinds."""
