"""Shows and saves the form."""

import re
from datetime import UTC, datetime

from flask import Blueprint, Response, request

from upperhand.model import changes
from upperhand.model.definition import Definition
from upperhand.model.errors import Refusal
from upperhand.model.etags import etag_of
from upperhand.model.experiment import Experiment
from upperhand.model.keys import Permission
from upperhand.model.text import NAME_PATTERN, NAME_RULE, TIME_UNITS
from upperhand.store.extent import extent
from upperhand.store.store import Store
from upperhand.web.access import allow, caller
from upperhand.web.dashboard.form import document, layout
from upperhand.web.dashboard.form.document import Edit
from upperhand.web.dashboard.rendering import EXPERIMENT, FormRefusal, experiment_path, page, see


def add(routes: Blueprint, store: Store) -> None:
    @routes.get("/dashboard/new")
    @allow(Permission.EDIT, query=None, filters=True)
    def new() -> Response:
        presets = {name: document.preset(goal) for name, goal in layout.GOALS.items()}
        goal = next(iter(presets))
        return _form(None, document.blank() | presets[goal] | {"goal": goal}, presets)

    @routes.get(f"{EXPERIMENT}/edit")
    @allow(Permission.EDIT, query=None)
    def edit(name: str) -> Response:
        old = store.get(name)
        inputs = document.filled(old.definition) | {"revision": etag_of(old.definition)}
        inputs["goal"] = "catalog" if old.definition.catalog else ""
        return _form(old, inputs, {})

    @routes.post("/dashboard/new")
    @allow(Permission.EDIT, query=None, filters=True)
    def create() -> Response:
        name, edit = request.form.get("name", "").strip(), Edit(request.form, None)
        if not re.match(NAME_PATTERN, name):
            edit.mistakes["name"] = f"Use {NAME_RULE}."
        elif not caller().reaches(name):
            patterns = ", ".join(caller().experiments or ())
            edit.mistakes["name"] = f"Your key is only for names that match {patterns}."
        try:
            definition = edit.definition()
            _refuse_taken_name(store, name, definition)
            store.put(name, definition)
        except Refusal as refusal:
            raise edit.reworded(refusal) from None
        return see(f"{experiment_path(name)}/code")

    @routes.post(f"{EXPERIMENT}/edit")
    @allow(Permission.EDIT, query=None)
    def save(name: str) -> Response:
        old = store.get(name)
        edit = Edit(request.form, old)
        try:
            definition = edit.definition()
            # Saving what is already there, as a repeated click does, overwrites nothing.
            if definition != old.definition:
                _refuse_unseen_change(old, request.form.get("revision"))
                store.put(name, definition, {etag_of(old.definition)})
        except Refusal as refusal:
            if refusal.problem.code == "precondition_failed":  # changed at that very moment
                _refuse_unseen_change(store.get(name), None)
            raise edit.reworded(refusal) from None
        return see(experiment_path(name))


def _form(old: Experiment | None, inputs: dict[str, str], presets: object) -> Response:
    values = {"layout": layout, "row_ids": document.row_ids, "units": TIME_UNITS}
    return page("form", 200, old=old, inputs=inputs, presets=presets, **values)


def _refuse_taken_name(store: Store, name: str, definition: Definition) -> None:
    """The same form sent again, after its answer was lost, is no clash."""
    try:
        existing = store.get(name)
    except Refusal as refusal:
        if refusal.problem.status == 404:
            return
        raise
    wanted = changes.create(name, definition, datetime.now(UTC)).definition
    if existing.definition != wanted or extent(store, name).decisions:
        raise FormRefusal("conflict", {"name": "An experiment has this name. Choose another."})


def _refuse_unseen_change(old: Experiment, seen: str | None) -> None:
    if seen != (now := etag_of(old.definition)):
        latest = old.history[-1]
        raise FormRefusal(
            "conflict",
            detail=f"This experiment changed after you opened the form: {latest.detail}. Reload to "
            "start from that, or save again to replace it with what you see here.",
            inputs={"revision": now},
        )
