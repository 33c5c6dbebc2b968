"""An experiment's page, its code, and the actions on it."""

from flask import Blueprint, Response, request

from upperhand.analysis.groups import visitor_groups
from upperhand.analysis.results import results
from upperhand.model.errors import Refusal
from upperhand.model.evidence import Evidence
from upperhand.model.experiment import Action
from upperhand.model.keys import Permission
from upperhand.store.extent import extent
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.dashboard import catalog
from upperhand.web.dashboard.rendering import (
    EXPERIMENT,
    experiment_path,
    gone_is_fine,
    page,
    part,
    see,
)
from upperhand.web.dashboard.report import earnings
from upperhand.web.dashboard.report.arms import ArmsTable
from upperhand.web.dashboard.report.charts import Charts
from upperhand.web.dashboard.report.overview import Overview
from upperhand.web.experiments import REVERSIBLE
from upperhand.web.export import export


def add(routes: Blueprint, store: Store) -> None:
    _add_views(routes, store)
    _add_actions(routes, store)


def _lay_out(evidence: Evidence) -> tuple[Overview, Charts | None]:
    overview = Overview(evidence.experiment, results(evidence))
    return overview, Charts(overview) if any(p.pulls for p in overview.results.periods) else None


def _add_views(routes: Blueprint, store: Store) -> None:
    @routes.get(EXPERIMENT)
    @allow(Permission.READ, query=None)
    def show(name: str) -> Response:
        overview, charts = store.analyse(name, _lay_out)
        if overview.results.catalog:
            return catalog.show(store, overview)
        return page(
            "experiment/page",
            experiment=overview.experiment,
            overview=overview,
            table=ArmsTable(overview),
            charts=charts,
            earnings=earnings,
        )

    @routes.get(f"{EXPERIMENT}/verdict")
    @allow(Permission.READ, query=None)
    def verdict(name: str) -> Response:
        return part("experiment/verdict", verdict=store.analyse(name, results).verdict)

    @routes.get(f"{EXPERIMENT}/groups")
    @allow(Permission.READ, query=None)
    def groups(name: str) -> Response:
        return part("experiment/groups", found=store.analyse_latest(name, visitor_groups))

    @routes.get(f"{EXPERIMENT}/code")
    @allow(Permission.READ, query=None)
    def code(name: str) -> Response:
        return page("code/page", experiment=store.get(name), stats=store.stats(name))

    @routes.get(f"{EXPERIMENT}/decisions.<any(csv,jsonl):kind>")
    @allow(Permission.OWN, query=None)
    def decisions(name: str, kind: str) -> Response:
        return export(store, name, kind)


def _add_actions(routes: Blueprint, store: Store) -> None:
    @routes.post(f"{EXPERIMENT}/<any({','.join(REVERSIBLE)}):action>")
    @allow(Permission.EDIT, query=None)
    def act(name: str, action: Action) -> Response:
        arm = request.form.get("arm", "")
        if action == "disable" and store.get(name).pinned == arm:
            detail = f"“{arm}” is pinned, so everyone gets it. Resume the experiment first."
            raise Refusal("conflict", detail)
        store.act(name, action, arm)
        return see(experiment_path(name))

    @routes.get(f"{EXPERIMENT}/<any(reset,delete):action>")
    @allow(Permission.OWN, query=None)
    def confirm(name: str, action: str) -> Response:
        return page("confirm", name=name, action=action, extent=extent(store, name))

    @routes.post(f"{EXPERIMENT}/reset")
    @allow(Permission.OWN, query=None)
    def reset(name: str) -> Response:
        store.act(name, "reset")
        return see(experiment_path(name))

    @routes.post(f"{EXPERIMENT}/delete")
    @allow(Permission.OWN, query=None)
    def delete(name: str) -> Response:
        with gone_is_fine():
            store.delete(name)
        return see("/")
