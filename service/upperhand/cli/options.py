"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from upperhand.cli.terminal import plain
from upperhand.tables import TableError, parse_columns

_PLOT_KINDS = (".png", ".svg", ".pdf")


def _columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    try:
        return parse_columns(",".join(given))
    except TableError as error:
        raise click.BadParameter(plain(str(error))) from None


def columns_option(example: str) -> Callable[[Any], Any]:
    """Passes `columns`, as `Table` takes it."""
    return click.option(
        "--columns",
        metavar="NAME=COLUMN,...",
        multiple=True,
        callback=_columns,
        help=f"The file's own names for its columns, as in {example}.",
    )


def _plot(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in _PLOT_KINDS or not path.parent.is_dir()):
        kinds = ", ".join(_PLOT_KINDS)
        raise click.UsageError(f"--plot must be in a folder that exists, and end in one of {kinds}")
    return path


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot,
    help="Draw the result in this PNG, SVG or PDF file.",
)
