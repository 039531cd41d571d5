"""Sessions from the outside: starting, continuing and reading them."""
