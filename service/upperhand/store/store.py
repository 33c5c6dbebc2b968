"""The store as the layers above it see it."""

import threading
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from upperhand.model.definition import Definition
from upperhand.model.evidence import Evidence
from upperhand.model.experiment import Experiment
from upperhand.model.reports import LoggedDecision, Stats
from upperhand.store import counts, export, layout
from upperhand.store.aliases import Aliases
from upperhand.store.arms import Arms
from upperhand.store.catalog import reports
from upperhand.store.catalog.catalogs import Catalogs
from upperhand.store.experiments import Experiments
from upperhand.store.index import Index
from upperhand.store.keys import NamedKeys
from upperhand.store.listeners import Listeners
from upperhand.store.models import Models
from upperhand.store.redis.backend import Backend, Script, Unavailable
from upperhand.store.users import Users
from upperhand.threads import aside

T = TypeVar("T")


class Store:
    """Every method raises `Refusal` on failure."""

    def __init__(self, url: str) -> None:
        self.backend = Backend(url)
        self.index = Index(self.backend)
        self.keys = NamedKeys(self.backend, self.index)  # first, so that it hears of changes first
        self.experiments = experiments = Experiments(self.backend, self.index)
        self.listeners = Listeners(self.index, experiments)
        self.aliases = Aliases(self.backend, experiments)
        self.users = Users(self.backend, self.index, experiments, self.aliases)
        self.models = Models(self.backend)
        self.catalogs = Catalogs(self.backend, self.index, experiments)
        self.arms = Arms(self.backend, experiments, self.catalogs)
        self.act, self.delete = experiments.act, experiments.delete
        self.summaries = experiments.summaries
        self._analysing = threading.Lock()

    def put(
        self, name: str, definition: Definition, if_match: Container[str] | None = None
    ) -> tuple[Experiment, bool]:
        """The experiment under `definition`, and whether that created it."""
        experiment, created = self.experiments.put(name, definition, if_match)
        if created:
            with suppress(Unavailable):  # upkeep tries again
                self.aliases.mark(name)
        return experiment, created

    def get(self, name: str) -> Experiment:
        return self.experiments.whole_view(name)[0]

    def known_names(self, *, browser: bool = False) -> set[str]:
        """The experiments in this worker's copy, without asking Redis."""
        known = list(self.experiments.known.values())
        return {compiled.name for compiled in known if compiled.definition.browser or not browser}

    def stats(self, name: str) -> Stats:
        if (compiled := self.experiments.load(name)).definition.catalog:
            return reports.stats(self.backend, compiled, self.catalogs.current(name))
        return counts.stats(self.backend, self.experiments, name)

    def evidence(self, name: str) -> Evidence:
        evidence = counts.evidence(self.backend, self.experiments, name)
        if not evidence.experiment.definition.catalog:
            return evidence
        view, replica = self.experiments.view(name), self.catalogs.current(name)
        return replace(evidence, catalog=reports.evidence(self.backend, view, replica))

    def analyse(self, name: str, compute: Callable[[Evidence], T]) -> T:
        """Runs `compute` off the event loop. One runs at a time, which bounds a worker's memory."""
        self.experiments.view(name)  # so that callers do not queue to wait out a silent Redis
        with self._analysing:
            return aside(compute, self.evidence(name))

    def decisions(self, name: str) -> Iterator[list[LoggedDecision]]:
        return export.decisions(self.backend, self.experiments, name)

    def analyse_latest(self, name: str, compute: Callable[[list[LoggedDecision]], T]) -> T:
        """As `analyse`, on the newest few thousand decisions."""
        rows = export.latest(self.backend, self.experiments, name)
        with self._analysing:
            return aside(compute, rows)

    def check_writable(self) -> None:
        """One shard is enough: taking the service out of rotation would harm the others."""
        keys = {self.backend.shard(key): key for key in (layout.key(f".{n}") for n in range(16))}
        for key in keys.values():
            (reply,) = self.backend.run_all([Script("probe", [key])])
            if not isinstance(reply, Unavailable):
                return
        raise reply
