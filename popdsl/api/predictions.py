"""What a model or a result predicts, as numbers and as pictures."""

__all__: list[str] = []
