"""What a call tells its listener while it works."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Notice:
    """A line of text. A `step` repeats what a progress bar shows, for where there is none."""

    text: str
    level: Literal["step", "info", "warning", "error"] = "info"


@dataclass(frozen=True)
class Progress:
    """How far a task has come: a run or a study in epochs, or a download in bytes."""

    task: str
    label: str
    done: float
    total: float
    scores: dict[str, float] | None = None  # a run's, at the end of an epoch


Event = Notice | Progress
Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of calls that nobody watches."""
