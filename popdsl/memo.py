"""Lets a journal answer the expensive calls of a fit that it has seen before."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol


class Journal(Protocol):
    def remembered[T](self, label: str, key: Any, compute: Callable[[], T]) -> T: ...


_active: ContextVar[Journal | None] = ContextVar("journal", default=None)


def remembered[T](label: str, key: Any, compute: Callable[[], T]) -> T:
    """`compute()`, which within one fit depends only on the arrays in the tree `key`. It returns a tree of arrays."""
    journal = _active.get()
    return journal.remembered(label, key, compute) if journal else compute()


@contextmanager
def journalled(journal: Journal) -> Iterator[None]:
    token = _active.set(journal)
    try:
        yield
    finally:
        _active.reset(token)
