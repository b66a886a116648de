"""Work that waits, or that runs in NumPy and Arrow, spread over threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


def parsing_threads() -> int:
    """Arrow's count follows OMP_NUM_THREADS. Parsers also need the interpreter, which bounds the gain."""
    return min(int(pa.cpu_count()), 4)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], count: int, ahead: int = 1) -> Iterator[Result]:
    """Results in order. At most `ahead` items wait for a thread, and a failure or an interrupt drops them."""
    threads = ThreadPoolExecutor(count)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(threads.submit(work, item))
            if len(pending) >= count + ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)
