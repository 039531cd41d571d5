"""The SQLite state: the only code with the product's SQL."""
