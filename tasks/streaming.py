"""Keeps workers busy on a stream of batches, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Started = TypeVar("Started")

BATCHES_PER_WORKER = 2


def run_ahead(started: Iterable[Started], workers: Callable[[], int]) -> Iterator[Started]:
    """The items in order, each only after a few later ones have been started. Workers may come and go."""
    pending: deque[Started] = deque()
    for item in started:
        pending.append(item)
        while len(pending) > BATCHES_PER_WORKER * workers():
            yield pending.popleft()
    while pending:
        yield pending.popleft()
