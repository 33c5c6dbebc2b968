"""The pages and actions that need a sign-in."""

from typing import get_args

from flask import Blueprint, Response, request

from upperhand.analysis.results import results
from upperhand.model.errors import Refusal, quoted
from upperhand.model.experiment import Action, Experiment
from upperhand.store.store import Store
from upperhand.threads import aside
from upperhand.web.bodies import reply
from upperhand.web.dashboard import form
from upperhand.web.dashboard.rendering import page, see
from upperhand.web.dashboard.report import Report
from upperhand.web.export import export

_EXPERIMENT = "/dashboard/experiments/<name>"


def blueprint(store: Store) -> Blueprint:
    routes = Blueprint("pages", __name__)

    @routes.get("/")
    def home() -> Response:
        return page("list", experiments=store.summaries(), url=_service_url())

    @routes.get(_EXPERIMENT)
    def show(name: str) -> Response:
        evidence = store.evidence(name)
        report = Report(evidence.experiment, aside(results, evidence))
        table = report.table(request.args.get("sort"), request.args.get("page", 1, int))
        return page("experiment", report=report, table=table, url=_service_url())

    @routes.get(f"{_EXPERIMENT}/verdict")
    def verdict(name: str) -> Response:
        return reply(aside(results, store.evidence(name)).verdict)

    @routes.route("/dashboard/new", methods=["GET", "POST"])
    def create() -> Response:
        return _form(store, None)

    @routes.route(f"{_EXPERIMENT}/edit", methods=["GET", "POST"])
    def edit(name: str) -> Response:
        return _form(store, store.get(name))

    @routes.get(f"{_EXPERIMENT}/<any(reset,delete):action>")
    def confirm(name: str, action: str) -> Response:
        return page("confirm", name=name, action=action, pulls=store.stats(name).total_pulls)

    @routes.post(f"{_EXPERIMENT}/<any({','.join(get_args(Action))}):action>")
    def act(name: str, action: Action) -> Response:
        store.act(name, action, request.form.get("arm", ""))
        return _see_experiment(name)

    @routes.post(f"{_EXPERIMENT}/delete")
    def delete(name: str) -> Response:
        store.delete(name)
        return see("/")

    @routes.get(f"{_EXPERIMENT}/decisions.<any(csv,jsonl):kind>")
    def decisions(name: str, kind: str) -> Response:
        return export(store, name, kind)

    return routes


def _form(store: Store, old: Experiment | None) -> Response:
    """Shows the form, or saves it. A refused one comes back as it was typed."""
    status, error, fields = 200, "", request.form.to_dict()
    if request.method != "POST":
        fields = form.filled(old)
    else:
        name = old.name if old else fields.get("name", "").strip()
        try:
            _refuse_overwriting(store, name, old, fields.get("revision"))
            store.put(name, form.read(fields, old))
            return _see_experiment(name)
        except Refusal as refusal:
            status, error = refusal.problem.status, refusal.problem.detail
    revision = form.revision(old) if old else ""
    return page("form", status, old=old, fields=fields, error=error, form=form, revision=revision)


def _refuse_overwriting(store: Store, name: str, old: Experiment | None, seen: str | None) -> None:
    if old is None and name in store.experiments.names():
        raise Refusal("conflict", f"There is already an experiment {quoted(name)}. Rename this.")
    if old and seen != form.revision(old):
        raise Refusal(
            "conflict",
            "Someone changed this experiment while you were editing. Open Edit afresh to see "
            "their change, or save again to replace it.",
        )


def _see_experiment(name: str) -> Response:
    return see(_EXPERIMENT.replace("<name>", name))


def _service_url() -> str:
    return request.root_url.rstrip("/")
