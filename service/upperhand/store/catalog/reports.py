"""Reports a catalog's counts."""

from collections.abc import Mapping

import numpy as np

from upperhand.model.catalog_evidence import CatalogEvidence
from upperhand.model.evidence import PULLS, Pool
from upperhand.model.reports import ArmStats, Stats
from upperhand.store import cells, layout
from upperhand.store.catalog.replica import Replica
from upperhand.store.catalog.sample import latest_decisions
from upperhand.store.compiled import Compiled
from upperhand.store.counts import arm_stats
from upperhand.store.experiments import View
from upperhand.store.redis.backend import Backend

_IN_STATS = 100  # items, the most served
_LATEST = 20_000  # decisions, which tell what is rising


def item_stats(
    compiled: Compiled, name: str, record: Mapping[str, float] | np.void | None
) -> ArmStats:
    counts = [0.0 if record is None else float(record[each]) for each in layout.CELL_COUNTS.fields]
    return arm_stats(name, counts, compiled.definition.reward)


def stats(backend: Backend, compiled: Compiled, replica: Replica) -> Stats:
    totals = cells.read_totals(backend, compiled)
    pulls = cells.counts_of(totals[totals["pool"] == Pool.POLICY])[:, PULLS].sum()
    with replica.lock:
        names, records = replica.items.names, replica.items.records
        live = replica.items.matching({})
        busiest = live[np.argsort(-records["pulls"][live], kind="stable")[:_IN_STATS]]
        arms = [
            item_stats(compiled, names[row], {name: records[name][row] for name in records})
            for row in busiest.tolist()
        ]
    return Stats(int(pulls), arms, compiled.state.state, None, items=len(live))


def evidence(backend: Backend, view: View, replica: Replica) -> CatalogEvidence:
    totals = cells.read_totals(backend, view.compiled)
    latest = latest_decisions(backend, view, _LATEST)
    latest = latest[latest["pool"] == layout.POLICY]
    with replica.lock:
        recommender = replica.ready(view.compiled.definition, replica.now, exact=True)
        items = recommender.items
        live = items.matching({})
        places = np.full(len(items.ids) + 1, -1)  # the last is for an item that has gone
        places[live] = np.arange(len(live))
        return CatalogEvidence(
            group=totals["segment"].astype(np.int64),
            pool=totals["pool"].astype(np.int64),
            metric=totals["metric"].astype(np.int64),
            counts=cells.counts_of(totals),
            names=[items.names[row] for row in live.tolist()],
            item_counts=np.array(
                [items.records[name][live] for name in layout.CELL_COUNTS.fields]
            ).T,
            rates=recommender.quality.rates[live].astype(float),
            latest=places[items.rows_of(latest["arm"].tolist())],
            seen=recommender.model.seen[: latest["position"].max(initial=1)].tolist(),
        )
