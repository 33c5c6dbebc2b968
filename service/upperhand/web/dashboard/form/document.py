"""A definition as the form's inputs, and back.

Saving starts from the stored definition and changes only what was edited. So a field that the form
does not show, or that nobody touched, stays exactly as it is.

An input is named by its path. A row has an id of its own, so that rows can come and go:
`arms.ID.name`. `arms.ID.was` holds the name that it was stored under.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import UNSET, Struct, inspect
from msgspec.structs import asdict

from upperhand.model.definition import Definition
from upperhand.model.errors import Refusal
from upperhand.model.experiment import Experiment
from upperhand.model.parsing import parse
from upperhand.web.bodies import BULK_LIMIT
from upperhand.web.dashboard.form import layout
from upperhand.web.dashboard.form.fields import Field, Mistake, Typed, allowed
from upperhand.web.dashboard.form.layout import ARMS, POLICY, Goal, Rows
from upperhand.web.dashboard.rendering import FormRefusal

Document = dict[str, Any]

_DEFINITION = [inspect.type_info(Definition)]
_PATH_IN_MESSAGE = re.compile(r"`([\w.\[\]]+)`")
_LEADING_PATH = re.compile(r"`([\w.\[\]]+)`: (.*)", re.DOTALL)


def filled(definition: Definition) -> dict[str, str]:
    document = _for_the_form(definition)
    inputs = _shown([POLICY, *layout.SETTINGS.values()], "", document)
    for policy, parameters in layout.PARAMETERS.items():
        chosen = policy == document["policy"]["name"]
        inputs |= _shown(parameters, f"{policy}.", document if chosen else {})
    for rows in layout.LISTS:
        for row, item in enumerate(document.get(rows.path, [])):
            inputs |= _shown(rows.columns, f"{rows.path}.{row}.", item)
            inputs[f"{rows.path}.{row}.was"] = item[rows.columns[0].path]
    if definition.control is not UNSET:
        inputs["control"] = str(definition.names.index(definition.control))
    return inputs


def blank() -> dict[str, str]:
    """A new form, before its goal is applied."""
    inputs = filled(Definition(["control", "variant"], control="control"))
    return inputs | {"reward.default": ""}  # so that it follows the range


def preset(goal: Goal) -> dict[str, str]:
    fields = layout.SETTINGS | {POLICY.path: POLICY}
    inputs: dict[str, str] = {}
    for path, value in goal.settings.items():
        inputs |= fields[path].show(path, value)
    return inputs


def row_ids(typed: Typed, rows: Rows) -> list[str]:
    pattern = re.compile(rf"{rows.path}\.(\w+)\.{rows.columns[0].path}")
    return [found[1] for name in typed if (found := pattern.fullmatch(name))]


class Edit:
    """What was typed, applied to the stored experiment, or to none."""

    def __init__(self, typed: Typed, old: Experiment | None) -> None:
        self._typed, self._old = typed, old
        self.mistakes: dict[str, str] = {}  # by the name of the input
        self._places: dict[str, tuple[str, str]] = {}  # a path's input and label
        self._document: Document = _for_the_form(old.definition) if old else {}
        if not old and typed.get("goal") == "catalog":
            self._document["catalog"] = True
        if catalog := self._document.get("catalog"):
            self._ignore(layout.NOT_IN_A_CATALOG)
        if typed.get(POLICY.path) != "split":
            self._ignore(layout.ONLY_IN_A_SPLIT)
        self._apply(layout.SETTINGS.values(), self._document)
        self._apply_policy()
        self._apply_rows(layout.METRICS)
        if not catalog:
            arms = self._apply_rows(ARMS)
            self._check_arms(arms)
            self._gather_weights(arms)
        if self._document.get("reward", {}).pop("sampled", False):
            self._document["reward"]["default"] = None

    def definition(self) -> Definition:
        if self.mistakes:
            raise FormRefusal("invalid_request", self.mistakes)
        text = msgspec.json.encode(self._document)
        if len(text) > BULK_LIMIT:
            raise Refusal("too_large", f"A definition may take {BULK_LIMIT // 1024} KiB.")
        return parse(text, Definition)

    def reworded(self, refusal: Refusal) -> Refusal:
        """The API's refusal with labels in place of paths, on the first field that it names."""
        detail, parent, named = refusal.problem.detail, "", []
        if leading := _LEADING_PATH.fullmatch(detail):
            parent, detail = leading.groups()

        def label(found: re.Match[str]) -> str:
            place = self._place(f"{parent}.{found[1]}") or self._place(found[1])
            named.append(place)
            return f"“{place[1]}”" if place else found[0]

        detail = _PATH_IN_MESSAGE.sub(label, detail)
        place = next(filter(None, [*named, self._place(parent)]), None)
        return FormRefusal(refusal.problem.code, {place[0]: detail}) if place else refusal

    def _ignore(self, hidden: re.Pattern[str]) -> None:
        self._typed = {
            name: text for name, text in self._typed.items() if not hidden.fullmatch(name)
        }

    def _place(self, path: str) -> tuple[str, str] | None:
        """The field at `path`, or else the one that holds it."""
        path = {"reward": "reward.max", "policy": POLICY.path}.get(path, path)
        while path and path not in self._places:
            path = path.rpartition(".")[0]
        return self._places.get(path)

    def _apply(
        self,
        fields: Iterable[Field],
        holder: Document,
        prefix: str = "",
        rows: tuple[str, int] | None = None,
    ) -> None:
        """`rows` is the list that `holder` is in, and its place there."""
        kinds = allowed(_DEFINITION, rows[0]) if rows else _DEFINITION
        for field in fields:
            name, stored = prefix + field.path, _get(holder, field.path)
            self._places[f"{rows[0]}[{rows[1]}].{field.path}" if rows else field.path] = (
                name,
                field.label,
            )
            if name not in self._typed:
                continue
            empty = not self._typed[name].strip()
            if empty and field.blank is None and not (stored and self._typed[name] == stored):
                self.mistakes[name] = "Fill this in."
            elif not field.is_untouched(name, self._typed, stored):
                try:
                    own = field.kind and [inspect.type_info(field.kind)]
                    kind = own or allowed(kinds, field.path)
                    _set(holder, field.path, None if empty else field.read(name, self._typed, kind))
                except Mistake as mistake:
                    self.mistakes[name] = str(mistake)

    def _apply_policy(self) -> None:
        before = _get(self._document, POLICY.path)
        self._apply([POLICY], self._document)
        policy = _get(self._document, POLICY.path)
        if policy != before:
            self._document["policy"] = {"name": policy}
        self._apply(layout.PARAMETERS.get(policy, []), self._document, f"{policy}.")

    def _apply_rows(self, rows: Rows) -> dict[str, Document]:
        key, typed = rows.columns[0].path, self._typed
        stored = {item[key]: item for item in self._document.get(rows.path, [])}
        items: dict[str, Document] = {}
        names = set()
        for row in row_ids(typed, rows):
            prefix = f"{rows.path}.{row}."
            item = dict(stored.get(typed.get(f"{prefix}was"), {}))
            texts = [typed.get(prefix + each.path, "") for each in rows.columns]
            if not item and all(text.strip() in ("", "off") for text in texts):
                continue
            self._apply(rows.columns, item, prefix, (rows.path, len(items)))
            if item.get(key) in names:
                self.mistakes.setdefault(prefix + key, f"Another {rows.noun} has this name.")
            names.add(item.get(key))
            items[row] = item
        self._document[rows.path] = [*items.values()]
        self._places[rows.path] = (rows.path, rows.path.capitalize())
        (kind,) = allowed(_DEFINITION, rows.path)
        if isinstance(kind, inspect.ListType) and len(items) > (kind.max_length or len(items)):
            self.mistakes[rows.path] = f"List at most {kind.max_length:,}."
        return items

    def _check_arms(self, arms: dict[str, Document]) -> None:
        old, control = self._old, arms.get(self._typed.get("control", ""))
        self._places["control"] = (ARMS.path, "Control")
        names = [arm.get("name") for arm in arms.values()]
        if not arms:
            self.mistakes[ARMS.path] = "Add at least one arm."
        elif old and old.pinned in old.definition.names and old.pinned not in names:
            self.mistakes[ARMS.path] = (
                f"“{old.pinned}” is pinned, so everyone gets it. Keep its name, or resume the "
                "experiment before you rename or remove it."
            )
        elif control:
            self._document["control"] = control.get("name")
        elif not old or old.definition.control is not UNSET:
            self.mistakes[ARMS.path] = "Choose the control: the arm that the others must beat."

    def _gather_weights(self, arms: dict[str, Document]) -> None:
        weights = {row: arm.pop("weight", None) for row, arm in arms.items()}
        if _get(self._document, POLICY.path) != "split":
            return
        for row, weight in weights.items():
            if weight is None:
                self.mistakes.setdefault(f"arms.{row}.weight", "Give it a weight, if only 0.")
        self._places["weights"] = (ARMS.path, "Weights")
        self._document["policy"]["weights"] = {arms[row].get("name"): weights[row] for row in arms}


def _for_the_form(definition: Definition) -> Document:
    """With a split's weights beside their arms, and a flag for sampled rewards."""
    document: Document = _plain(definition)
    weights = document["policy"].get("weights", {})
    for arm in document["arms"]:
        arm["weight"] = weights.get(arm["name"])
    if definition.reward.sampled:
        del document["reward"]["default"]
        document["reward"]["sampled"] = True
    return document


def _plain(value: Any) -> Any:
    """Structs as the objects that they are in JSON. Payloads stay raw."""
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if not isinstance(value, Struct):
        return value
    config = value.__struct_config__
    tag = {config.tag_field: config.tag} if config.tag else {}
    return tag | {name: _plain(each) for name, each in asdict(value).items() if each is not UNSET}


def _shown(fields: Iterable[Field], prefix: str, holder: Document) -> dict[str, str]:
    shown = (field.show(prefix + field.path, _get(holder, field.path)) for field in fields)
    return {name: text for inputs in shown for name, text in inputs.items()}


def _get(document: Any, path: str) -> Any:
    for step in path.split("."):
        document = document.get(step) if isinstance(document, dict) else None
    return document


def _set(document: Document, path: str, value: Any) -> None:
    """None removes the field, which then takes its default."""
    *parents, name = path.split(".")
    for step in parents:
        document[step] = document.get(step) or {}
        document = document[step]
    if value is None:
        document.pop(name, None)
    else:
        document[name] = value
