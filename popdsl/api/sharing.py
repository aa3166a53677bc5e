"""What can be made from the text of a model."""

__all__: list[str] = []
