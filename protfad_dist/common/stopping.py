"""SIGTERM, as a scheduler sends it. It ends a job as Ctrl-C does, or, during training, after a checkpoint."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, current_thread, main_thread
from typing import Any


@contextmanager
def on_sigterm(handler: Callable[..., Any]) -> Iterator[None]:
    if current_thread() is not main_thread():  # only that one can handle signals
        yield
        return
    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before or signal.SIG_DFL)


@contextmanager
def deferred_sigterm() -> Iterator[Event]:
    """The block looks at the event where it can stop. If it ends without doing so, the signal takes effect then."""
    asked = Event()
    with on_sigterm(lambda *_: asked.set()):
        yield asked
    if asked.is_set():
        raise KeyboardInterrupt
