"""What a model or a result predicts, as numbers and as pictures."""

from collections.abc import Callable

COMMANDS: tuple[Callable, ...] = ()
