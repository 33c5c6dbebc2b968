"""The store as the layers above it see it."""

from collections.abc import Iterator

from upperhand.model.evidence import Evidence
from upperhand.model.experiment import Experiment
from upperhand.model.reports import LoggedDecision, Stats
from upperhand.store import counts, layout, log
from upperhand.store.experiments import Experiments
from upperhand.store.redis.backend import Backend, Script, Unavailable


class Store:
    """Every method raises `Refusal` on failure."""

    def __init__(self, url: str) -> None:
        self.backend = Backend(url)
        self.experiments = experiments = Experiments(self.backend)
        self.put, self.act, self.delete = experiments.put, experiments.act, experiments.delete
        self.summaries = experiments.summaries

    def get(self, name: str) -> Experiment:
        return self.experiments.load(name).experiment

    def known_names(self, *, browser: bool = False) -> set[str]:
        """The experiments in this worker's copy, without asking Redis."""
        known = list(self.experiments.known.values())
        return {compiled.name for compiled in known if compiled.definition.browser or not browser}

    def stats(self, name: str) -> Stats:
        return counts.stats(self.experiments, name)

    def evidence(self, name: str) -> Evidence:
        return counts.evidence(self.backend, self.experiments, name)

    def decisions(self, name: str) -> Iterator[list[LoggedDecision]]:
        return log.decisions(self.backend, self.experiments, name)

    def check_writable(self) -> None:
        """One shard is enough: taking the service out of rotation would harm the others."""
        keys = {self.backend.shard(key): key for key in (layout.key(f".{n}") for n in range(16))}
        for key in keys.values():
            (reply,) = self.backend.run_all([Script("probe", [key])])
            if not isinstance(reply, Unavailable):
                return
        raise reply
