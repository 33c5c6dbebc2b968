"""Makes comparisons from the archive and the periods that follow it, each when first asked for."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from upperhand.analysis import cells, pairs, strata
from upperhand.analysis.archive import Archive
from upperhand.analysis.arrays import places, sums
from upperhand.analysis.outcome import Outcome
from upperhand.analysis.strata import Strata, group_places, segment_groups
from upperhand.model.evidence import PULLS, Floats, Ints, Periods, Pool
from upperhand.model.experiment import Experiment

LEFT_OUT = 200  # arms that are no longer listed: the busiest so many are still compared
_MOST_GROUPS = 1000  # twice the most segments that a definition can have


class Comparer:
    """Arms are named by their column: their place in `arms`. Column 0 is all the others.

    `moments` and `standing` have two entries: True for settled periods, and False for all.
    """

    def __init__(
        self, experiment: Experiment, archive: Archive, periods: Periods, settled: int
    ) -> None:
        self.experiment, self.archive, self.periods = experiment, archive, periods
        self.reward = Outcome.of(experiment.definition.reward)
        self.arms = _arms(experiment, archive, periods)
        self.names = ["", *(experiment.arms[arm - 1] for arm in self.arms[1:])]
        self.column = {name: column for column, name in enumerate(self.names) if column}
        self.control = self.column[experiment.control]
        self.enabled = np.array([self.column[name] for name in experiment.enabled])

        self._swinging: list[int] = []
        spans = {True: (0, settled), False: (settled, len(periods.start))}
        found = {key: [*self._sort(periods, *span, self.reward)] for key, span in spans.items()}
        self.groups = _groups(archive, found[True] + found[False], self._room())
        self.strata = {key: [each.regrouped(self.groups) for each in found[key]] for key in found}

        shape = (len(self.groups), len(self.arms))
        moments, standing = self._placed(archive.moments), self._placed(archive.standing)
        self.moments, self.standing = {}, {}
        for key, blocks in self.strata.items():
            for each in blocks:
                moments = moments + pairs.by_side(each.group, each.side, each.moments, shape)
                standing = standing + pairs.standing(each, shape[0])
            self.moments[key], self.standing[key] = moments, standing
        self._made: dict[tuple[bytes, bool], Floats] = {}

    def comparison(self, anchor: int | Ints, *, settled: bool) -> Floats:
        """On the reward. `anchor` is one column, or one for each group."""
        anchors = np.full(len(self.groups), anchor)
        key = (anchors.tobytes(), settled)
        if key not in self._made:
            before = self._folded(anchors) if settled else self.comparison(anchor, settled=True)
            more = (
                pairs.compare(each, anchors, self.reward.reach) for each in self.strata[settled]
            )
            self._made[key] = sum(more, before)
        return self._made[key]

    def on_metric(self, metric: int) -> tuple[Floats, Floats]:
        """The moments on a named metric, and the control's comparison, over all periods."""
        shape, archive = (len(self.groups), len(self.arms)), self.archive
        stored = np.zeros((3 + pairs.FIELDS, *shape))
        if metric in archive.metrics:
            stored = self._placed(archive.metrics[metric])
            stored[3:] *= archive.kept[0] == self.arms[self.control]  # a new control starts anew
        moments, comparison = stored[:3], stored[3:]

        known, periods = self.experiment.metrics[metric - 1], self.periods.of_metric(metric)
        for listed in self.experiment.definition.listed_metrics:
            if listed.event != known.event:
                continue
            outcome, anchors = Outcome.of(listed), np.full(shape[0], self.control)
            first = int(np.count_nonzero(periods.end < known.since))
            for block in self._sort(periods, first, len(periods.start), outcome):
                each = block.regrouped(self.groups)
                moments += pairs.by_side(each.group, each.side, each.moments, shape)
                comparison += pairs.compare(each, anchors, outcome.reach)
        return moments, comparison

    def by_column(self, counts: Floats) -> Floats:
        """`counts` has a row for each arm that ever was."""
        columns = places(np.arange(1, len(counts) + 1), self.arms)
        return sums(columns, counts.T, len(self.arms)).T

    def _room(self) -> int:
        """For groups: an archive keeps two comparisons at least, and one for each metric."""
        comparisons = 2 + len(self.experiment.metrics)
        return min(max(pairs.MOST_KEPT // (comparisons * len(self.arms)), 1), _MOST_GROUPS)

    def _sort(self, periods: Periods, first: int, stop: int, outcome: Outcome) -> Iterator[Strata]:
        experiment = self.experiment
        by_rote = experiment.mixed_policies or experiment.definition.chosen_policy.starts_by_rote
        for block in cells.blocks(periods, periods.pool == Pool.POLICY, first, stop, outcome):
            if outcome is self.reward:  # which is what the policy reacts to
                self._swinging += strata.swinging_periods(block).tolist()
            found = strata.by_arm(block, self.arms, np.array(self._swinging))
            yield replace(found, by_rote=by_rote and not self.archive.periods)

    def _folded(self, anchors: Ints) -> Floats:
        archive = self.archive
        wanted = self.arms[anchors[group_places(archive.groups, self.groups)]]
        found = np.zeros((pairs.FIELDS, *archive.standing.shape))
        row, group = np.nonzero(archive.kept[:, None] == wanted)
        found[:, group] = archive.comparisons[row, :, group].swapaxes(0, 1)
        return self._placed(found)

    def _placed(self, stored: Floats) -> Floats:
        """An array by the archive's groups and arms, moved to today's."""
        shape = (len(self.groups), len(self.arms))
        group = group_places(self.archive.groups, self.groups)[:, None]
        index = (group * shape[1] + places(self.archive.arms, self.arms)).ravel()
        moved = sums(index, stored.reshape(-1, len(index)), shape[0] * shape[1])
        return moved.reshape(*stored.shape[:-2], *shape)


def _arms(experiment: Experiment, archive: Archive, periods: Periods) -> Ints:
    pulls = np.bincount(periods.arm, periods.counts[:, PULLS], len(experiment.arms) + 1) + 0.0
    pulls[archive.arms] += archive.moments[0].sum(axis=0)
    named = {*experiment.definition.names, experiment.control}
    pulls[[True, *(name in named for name in experiment.arms)]] = np.inf
    return np.sort(np.argsort(-pulls, kind="stable")[: 1 + len(named) + LEFT_OUT])


def _groups(archive: Archive, blocks: list[Strata], room: int) -> Ints:
    """The busiest groups, as many as there is room for."""
    keys, pulls = [archive.groups], [archive.moments[0].sum(axis=1)]
    for each in blocks:
        found, index = np.unique(each.group, return_inverse=True)
        keys.append(found)
        pulls.append(np.bincount(index, each.moments[0]))
    # A segment counts its lists' traffic too, so it is always kept before them.
    found, index = np.unique(
        [*np.hstack(keys), *segment_groups(np.hstack(keys))], return_inverse=True
    )
    traffic = np.bincount(index, np.hstack(pulls * 2))
    traffic[0] = np.inf
    groups: Ints = np.sort(found[np.argsort(-traffic, kind="stable")[:room]])
    return groups
