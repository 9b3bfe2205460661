"""Messages and progress bars, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

# Markup is off because messages quote users' labels and paths.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

SECONDS_BETWEEN_LOG_LINES = 30

_waiting: list[str] = []  # Messages that follow the next one.


def say(message: str) -> None:
    console.print(message)
    while _waiting and not console.quiet:
        console.print(_waiting.pop(0))


@contextmanager
def after_first_message(message: str) -> Iterator[None]:
    """Says `message` once the block has begun to speak. Input that it refuses gets one line."""
    _waiting.append(message)
    try:
        yield
    finally:
        _waiting.clear()


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def shown(on: bool) -> Iterator[None]:
    """Silences every message and bar inside the block unless `on`."""
    before = console.quiet
    console.quiet = before or not on
    try:
        yield
    finally:
        console.quiet = before


@contextmanager
def bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar. A log file gets a line now and then instead."""
    live = (console.is_terminal or console.is_jupyter) and not console.quiet
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
    )
    display = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task = display.add_task(description, total=total)
    started = last_line = time.monotonic()
    done = 0

    def advance(count: int) -> None:
        nonlocal done, last_line
        done += count
        display.advance(task, count)
        now = time.monotonic()
        if not live and now - last_line > SECONDS_BETWEEN_LOG_LINES:
            last_line = now
            left = (now - started) * (total - done) / max(done, 1)
            say(f"{description}: {done / total:.0%}, {clock(left)} left")

    if live:
        with display:
            yield advance
    else:
        yield advance
