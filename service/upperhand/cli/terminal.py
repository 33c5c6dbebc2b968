"""Prints users' text as text, and draws tables and progress."""

import re
import sys
from collections.abc import Sequence
from time import monotonic
from typing import Self

import click
import msgspec
from rich import progress
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# What could move the cursor, change colours or reorder a line.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_UNLIMITED = 1_000_000  # columns; a figure is never cut short to fit a window

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


def plain(text: str) -> str:
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def say(*lines: str) -> None:
    click.echo("\n".join(map(plain, lines)))


def confirm(question: str) -> None:
    """Ends the command unless the answer is yes."""
    try:
        click.confirm(plain(question), abort=True, err=True)
    except click.Abort:
        raise click.ClickException("Nothing was changed. A script can give --yes.") from None


def say_json(body: bytes) -> None:
    """Numbers and the order of keys stay as they are. `plain` writes JSON's own escapes."""
    say(*msgspec.json.format(body).decode().split("\n"))


def say_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> None:
    """The first `left` columns hold text; the rest hold numbers, and line up on the right."""
    columns = [
        Column(Text(plain(name)), justify="left" if place < left else "right")
        for place, name in enumerate(header)
    ]
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    for line in Console(width=_UNLIMITED, height=1).render_lines(table, pad=False):
        click.echo("".join(part.text for part in line).rstrip())


class Progress:
    """Shows on standard error how far long work has come: a bar, or in a log a line now and then.

    with Progress("Reading") as progress:
        progress(done, total)
    """

    def __init__(self, label: str) -> None:
        self._label, self._live = label, sys.stderr.isatty()
        self._pause = 0.25 if self._live else 10.0  # seconds; quick work shows nothing
        self._due = monotonic() + self._pause
        # No refreshing thread, since the simulator forks.
        self._bar = progress.Progress(
            console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
        )
        self._task = self._bar.add_task(label)

    def __call__(self, done: float, total: float) -> None:
        if (now := monotonic()) < self._due or not total:
            return
        self._due = now + self._pause
        self._bar.update(self._task, completed=done, total=total)
        if self._live:
            self._bar.start()
            self._bar.refresh()
        else:
            click.echo(f"{self._label}: {done / total:.0%}", err=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
