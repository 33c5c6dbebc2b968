"""Changes and lists arms one at a time, in a catalog or in any other experiment."""

import math
import threading
from bisect import bisect_right
from collections.abc import Container, Iterator, Sequence
from itertools import islice

from msgspec import UNSET

from upperhand.model import arm_changes
from upperhand.model.arms import ArmChanges, ArmPage, ArmQuery, ArmsChanged, ListedArm
from upperhand.model.definition import Arm
from upperhand.model.errors import Refusal
from upperhand.model.etags import check_etag
from upperhand.model.experiment import Experiment
from upperhand.model.keys import ACTOR
from upperhand.model.reports import ArmStats
from upperhand.store import counts
from upperhand.store.catalog import reports, rows
from upperhand.store.catalog.catalogs import Catalogs
from upperhand.store.compiled import Compiled
from upperhand.store.experiments import Experiments, Head, moment
from upperhand.store.redis.backend import Backend

_PAGE_BYTES = 4 * 1024 * 1024  # after which a page ends early


class Arms:
    def __init__(self, backend: Backend, experiments: Experiments, catalogs: Catalogs) -> None:
        self._backend, self._experiments, self._catalogs = backend, experiments, catalogs
        self._turn = threading.Lock()  # a worker's own callers need not race each other

    def change(
        self, name: str, changes: ArmChanges, if_match: Container[str] | None = None
    ) -> ArmsChanged:
        if (definition := self._experiments.load(name).definition).catalog:
            check_etag(definition, if_match)
            return self._catalogs.change(name, changes)
        with self._turn:
            return self._change_listed(name, changes, if_match)

    def expire(self, compiled: Compiled) -> None:
        """Leaves out the listed arms whose time has come, unless none would be left to serve."""
        nobody = ACTOR.set(None)
        try:
            self._change_listed(compiled.name, ArmChanges())
        except Refusal as refusal:
            if refusal.problem.code != "no_arm_available":
                raise
            compiled.expires_at, compiled.all_expired = math.inf, True
        finally:
            ACTOR.reset(nobody)

    def page(self, name: str, query: ArmQuery) -> ArmPage:
        compiled = self._experiments.view(name).compiled
        wanted = self._items if compiled.definition.catalog else self._listed
        arms, size = list[ListedArm](), 0
        for arm, its_size in wanted(compiled, query):
            if len(arms) == query.limit or size > _PAGE_BYTES:
                return ArmPage(arms, arms[-1].name)
            arms.append(arm)
            size += its_size
        return ArmPage(arms, None)

    def _change_listed(
        self, name: str, changes: ArmChanges, if_match: Container[str] | None = None
    ) -> ArmsChanged:
        before = []

        def edit(old: Experiment, head: Head) -> Experiment:
            if old.definition.catalog:
                raise Refusal("conflict", "The experiment has just been replaced. Try again.")
            check_etag(old.definition, if_match)
            before.append(old.definition)
            return arm_changes.changed(old, changes, head.usage, moment(self._backend.now() * 1000))

        new = self._experiments.change(name, edit)
        return arm_changes.count_changes(before[-1], new.definition)

    def _listed(self, compiled: Compiled, query: ArmQuery) -> Iterator[tuple[ListedArm, int]]:
        now = moment(self._backend.now() * 1000)
        arms = {arm.name: arm for arm in compiled.definition.listed if not arm.has_expired(now)}
        stats = counts.stats(self._backend, self._experiments, compiled.name).arms
        by_name = {each.name: each for each in stats if each.name in arms}
        return ((_listing(arms[name], by_name[name]), 0) for name in _first(sorted(by_name), query))

    def _items(self, compiled: Compiled, query: ArmQuery) -> Iterator[tuple[ListedArm, int]]:
        replica = self._catalogs.current(compiled.name)
        with replica.lock:
            items = replica.items
            names = _first(items.names_in_order(), query)
            ids = items.ids[[items.row_of_name[name] for name in names]].tolist()
        for read in rows.read_all(self._backend, compiled.key, ids):
            records = {record["item"]: record for record in read.records}
            for row in read.rows:
                stats = reports.item_stats(compiled, row.name, records.get(row.id))
                yield _listing(row.arm, stats), len(row.json)


def _first(in_order: Sequence[str], query: ArmQuery) -> list[str]:
    """One more than a page, which tells whether there is a next."""
    later = (in_order[at] for at in range(bisect_right(in_order, query.after), len(in_order)))
    sought = query.search.casefold()
    return [*islice((name for name in later if sought in name.casefold()), query.limit + 1)]


def _listing(arm: Arm | rows.StoredArm, stats: ArmStats) -> ListedArm:
    return ListedArm(
        name=stats.name,
        payload=arm.payload,
        features=arm.features,
        expires_at=arm.expires_at or UNSET,
        enabled=stats.enabled,
        pulls=stats.pulls,
        rewards=stats.rewards,
        reward_sum=stats.reward_sum,
        mean=stats.mean,
    )
