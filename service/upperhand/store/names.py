"""The names of every arm and segment since the last reset. A name's id is its place, from 1.

Only reports and changes read these lists, so serving pays nothing for names that were left out.
"""

from collections.abc import Iterator

from upperhand.model.experiment import Experiment
from upperhand.store import layout
from upperhand.store.layout import NAMES_IN_A_FIELD
from upperhand.store.stored import Ids

_SEPARATOR = "\n"  # no name holds a control character


def ids_of(experiment: Experiment) -> Ids:
    arms, segments = (
        {name: number for number, name in enumerate(names, 1)}
        for names in (experiment.arms, experiment.segments)
    )
    return Ids(
        arms=[arms[name] for name in experiment.definition.names],
        segments=[segments[name] for name in experiment.definition.segments],
        arms_ever=len(arms),
        segments_ever=len(segments),
    )


def fields(prefix: bytes, count: int) -> list[bytes]:
    return [layout.numbered_field(prefix, at) for at in range(-(-count // NAMES_IN_A_FIELD))]


def unpack(values: list[bytes]) -> list[str]:
    return [name for value in values for name in value.decode().split(_SEPARATOR)]


def additions(experiment: Experiment, stored: Ids | None) -> Iterator[tuple[bytes, bytes]]:
    """The fields to write, so that the names beyond those already `stored` are too."""
    for prefix, names, count in (
        (layout.ARM_NAMES, experiment.arms, stored.arms_ever if stored else 0),
        (layout.SEGMENT_NAMES, experiment.segments, stored.segments_ever if stored else 0),
    ):
        first = count // NAMES_IN_A_FIELD
        for at, field in enumerate(fields(prefix, len(names))[first:], first):
            some = names[at * NAMES_IN_A_FIELD : (at + 1) * NAMES_IN_A_FIELD]
            yield field, _SEPARATOR.join(some).encode()
