"""What can be read from a result."""

__all__: list[str] = []
