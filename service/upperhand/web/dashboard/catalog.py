"""A catalog's page, and the removal of an item."""

from flask import Blueprint, Response, request

from upperhand.model.arms import ArmChanges, ArmQuery
from upperhand.model.keys import Permission
from upperhand.store.store import Store
from upperhand.web.access import allow
from upperhand.web.dashboard.paging import search
from upperhand.web.dashboard.rendering import EXPERIMENT, experiment_path, page, see
from upperhand.web.dashboard.report import earnings
from upperhand.web.dashboard.report.overview import Overview

_ROWS = 10  # of the best items, and of those that a search finds


def show(store: Store, overview: Overview) -> Response:
    experiment, words = overview.experiment, search()
    query = ArmQuery(request.args.get("after", ""), _ROWS, words)
    by_name = words or query.after or not overview.results.arms
    return page(
        "catalog/page",
        experiment=experiment,
        overview=overview,
        earnings=earnings,
        query=query,
        found=store.arms.page(experiment.name, query) if by_name else None,
        best=overview.results.arms[:_ROWS],
    )


def add(routes: Blueprint, store: Store) -> None:
    @routes.get(f"{EXPERIMENT}/remove")
    @allow(Permission.EDIT, query=None)
    def confirm_removing(name: str) -> Response:
        return page("catalog/remove", name=name, item=request.args.get("item", ""))

    @routes.post(f"{EXPERIMENT}/remove")
    @allow(Permission.EDIT, query=None)
    def remove(name: str) -> Response:
        store.arms.change(name, ArmChanges(remove=[request.form.get("item", "")]))
        return see(experiment_path(name))
