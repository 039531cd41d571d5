"""A durable workflow engine: run the same command again, and it does only what is left."""
