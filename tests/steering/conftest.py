from effects.conftest import terminal  # noqa: F401
