"""Messages and progress bars. They go to standard error, from the first rank only; results go to standard output."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

LOG_EVERY_SECONDS = 15


def leads() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if leads():
        print(message, file=sys.stderr, flush=True)


def show_table(header: Sequence[str], rows: Sequence[Sequence[object]], notes: Sequence[str] = ()) -> None:
    """A result, with what its reader must know."""
    if not leads():
        return
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
    for note in notes:
        say(note)


@contextmanager
def progress(label: str, total: int, unit: str, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount, note="")`. A terminal gets a bar, and a log file an occasional line."""
    live = leads() and sys.stderr.isatty()
    columns = TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
    started = logged = time.monotonic()
    count = done
    last_note = ""
    with Progress(*columns, console=Console(stderr=True), disable=not live) as bar:
        task = bar.add_task("", total=total, completed=done)

        def advance(amount: int, note: str = "") -> None:
            nonlocal count, logged, last_note
            count = count + amount
            last_note = note or last_note
            now = time.monotonic()
            rate = (count - done) / max(now - started, 1e-9)
            left = timedelta(seconds=round((total - count) / rate)) if rate else "?"
            status = f"{rate:,.0f} {unit}/s, {left} left  {last_note}".rstrip()
            bar.update(task, completed=count, description=status)
            if not live and now - logged > LOG_EVERY_SECONDS:
                logged = now
                say(f"{label}: {count:,}/{total:,}, {status}")

        yield advance
