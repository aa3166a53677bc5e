"""What can be made from the text of a model."""

from collections.abc import Callable

COMMANDS: tuple[Callable, ...] = ()
