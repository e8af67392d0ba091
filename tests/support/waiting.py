"""Waits for a state that another process brings about."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def once_empty(look: Callable[[], list[T]], seconds: float = 20) -> list[T]:
    """What `look` finds as soon as that is nothing, or else when the time is up."""
    deadline = time.monotonic() + seconds
    while (found := look()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found
