"""What a command shows: lines, tables, progress with time left, and the next command to type."""

import math
import shlex
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

LOG_INTERVAL_SECONDS = 10

# Column and file names come from users, so nothing is read as markup.
_results = Console(markup=False, highlight=False, emoji=False)
_log_file = Console(markup=False, highlight=False, emoji=False, width=200)
_messages = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str = "", style: str | None = None) -> None:
    _results.print(text, style=style, soft_wrap=True)


def warn(text: str) -> None:
    _messages.print(f"warning: {text}", style="yellow", soft_wrap=True)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are rounded and set to the right; text is shown as it is."""
    body = list(rows)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, name in enumerate(header):
        numeric = any(isinstance(row[index], int | float) for row in body)
        grid.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in body:
        grid.add_row(*map(_cell, row))
    say(f"\n{title}", style="bold")
    (_results if _results.is_terminal else _log_file).print(grid)


def pairs(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={_cell(value)}" for name, value in values.items())


def next_command(*words: object, store: str | None = None) -> None:
    """`store` is the value of `--store`, which the next command needs too."""
    command = ["starchoir", *map(str, words), *(["--store", store] if store else [])]
    say(f"\nNext: {shlex.join(command)}")


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`. A terminal gets a bar, and a log file a line every few seconds."""
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        "left",
        console=_messages,
        transient=True,
        disable=not _messages.is_terminal,
        refresh_per_second=4,
        speed_estimate_period=3600,
    )
    task = bar.add_task(description, total=total)
    start = last_line = time.monotonic()
    done = 0

    def advance(steps: int = 1) -> None:
        nonlocal done, last_line
        done += steps
        bar.advance(task, steps)
        seconds_left = bar.tasks[0].time_remaining
        if (
            bar.disable
            and time.monotonic() - last_line > LOG_INTERVAL_SECONDS
            and (seconds_left or not total)
        ):
            last_line = time.monotonic()
            left = f" of {total:,}, {timedelta(seconds=seconds_left or 0)} left" if total else ""
            _messages.print(f"{description}: {done:,}{left}", soft_wrap=True)

    with bar:
        yield advance
    _messages.print(f"{description}: {done:,} in {time.monotonic() - start:.1f} s", soft_wrap=True)


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else str(value)
