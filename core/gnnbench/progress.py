"""How slow preparation says what it is doing."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        """`total` is 0 when the amount of work is unknown."""


def silent(stage: str, done: int = 0, total: int = 0) -> None:
    """Report to nobody."""
