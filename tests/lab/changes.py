"""Changes the shared guests for the length of a block."""

import contextlib
from collections.abc import Iterator, Sequence

from lab.cluster import Guest


@contextlib.contextmanager
def changed(guests: Sequence[Guest], change: str, undo: str) -> Iterator[None]:
    """Each is a shell script for root, in which $N is the guest's number."""
    try:
        for guest in guests:
            guest.administer(f"N={guest.number}; {change}")
        yield
    finally:
        for guest in guests:
            guest.administer(f"N={guest.number}; {undo}")
