"""Options that several commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import tzinfo
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import click
from click.core import ParameterSource

from upperhand.cli.terminal import plain
from upperhand.model.errors import quoted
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
    if path and not find_spec("matplotlib"):
        raise click.ClickException(
            "Plots need matplotlib, which the server image leaves out. "
            "Run `pip install matplotlib`, or leave out --plot."
        )
    return path


plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=_plot,
    help="Draw the result in this PNG, SVG or PDF file.",
)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A failure to write `path` becomes a message."""
    try:
        yield
    except OSError as error:
        raise click.ClickException(plain(f"cannot write {path}: {error.strerror}")) from None


def _zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise click.BadParameter(f"{quoted(name)} is no zone: write one as Europe/Paris") from None


def time_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --timezone and --date-order, for a file's times."""
    zone = click.option(
        "--timezone", metavar="ZONE", type=_zone, help="Of times that name none. [default: UTC]"
    )
    orders = click.Choice(["dmy", "mdy"], False)
    return zone(click.option("--date-order", type=orders, help="For 01/02/2027.")(command))


def given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) != ParameterSource.DEFAULT


def refuse_all_but(allowed: set[str], reason: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name not in allowed and given(str(option.name)):
            raise click.UsageError(f"{reason}: drop {option.opts[0]}")
