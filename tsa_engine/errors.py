"""The errors that users are meant to see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_NAMES_SHOWN = 8


class InputError(ValueError):
    """Something the user supplied cannot be used. The message says where, what and how to mend it."""


@dataclass(frozen=True)
class Approximation:
    """Something in a grid's files that cannot be simulated as it is, and what could stand in for it."""

    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


class NeedsApproximation(InputError):
    """The grid can only be imported if the user accepts all of `approximations`."""

    def __init__(self, approximations: Sequence[Approximation]) -> None:
        self.approximations = tuple(approximations)
        super().__init__(self.approximations)  # so that it can cross to another process

    def __str__(self) -> str:
        listed = "".join(f"\n- {approximation}" for approximation in self.approximations)
        return f"This grid can only be imported with these approximations:{listed}"


def listed(names: Iterable[object]) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name) for name in names]
    more = len(texts) - _NAMES_SHOWN
    return ", ".join(texts[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
