"""What agents can call. Every call is a step."""
