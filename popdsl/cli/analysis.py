"""What can be read from a result."""

from collections.abc import Callable

COMMANDS: tuple[Callable, ...] = ()
