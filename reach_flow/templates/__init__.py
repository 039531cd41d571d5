"""Templates and expressions, and how their values reach a shell."""
