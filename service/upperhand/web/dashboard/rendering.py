"""Turns templates into responses, and answers forms.

Every address in a page is relative, so the dashboard works under any path prefix with no setting.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

from flask import Response, g, request
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from upperhand.model.errors import Refusal
from upperhand.model.keys import Permission
from upperhand.model.text import duration, plural
from upperhand.web.bodies import reply
from upperhand.web.dashboard import assets
from upperhand.web.dashboard.numbers import amount, chance, count, exact, percent

EXPERIMENT = "/dashboard/experiments/<name>"

_QUOTED_OR_CODE = re.compile(r"“.*?”|'[^' ]*'|`([\w.\[\] ]+)`")


class FormRefusal(Refusal):
    """`mistakes` are shown beside the inputs that they name. `inputs` are new values for some."""

    def __init__(
        self,
        code: str,
        mistakes: Mapping[str, str] | None = None,
        *,
        detail: str = "Nothing was saved. Mend what is marked.",
        inputs: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.mistakes, self.inputs = mistakes or {}, inputs or {}


def experiment_path(name: str) -> str:
    return EXPERIMENT.replace("<name>", name)


def page(template: str, status: int = 200, /, **values: object) -> Response:
    shared = {"root": _root(), "me": g.get("signed_in"), "url": request.root_url.rstrip("/")}
    shared["static"] = f"{_root()}/dashboard/static/{assets.version()}"
    shared["warnings"] = g.get("warnings", [])
    return Response(_templates().get_template(f"{template}.html").render(shared | values), status)


def from_script() -> bool:
    """Whether static/forms.js sent this. No other site can make a browser send the header."""
    return "Upperhand-Form" in request.headers


def see(path: str) -> Response:
    """Sends the browser to one of the dashboard's pages."""
    if from_script():
        return reply({"see": _root() + path})
    return Response(status=303, headers={"Location": _root() + path})


def part(template: str, /, **values: object) -> Response:
    """A part of a page, for a script to put in place. As JSON, no proxy's page can pass for it."""
    return reply({"show": page(template, **values).get_data(as_text=True)})


@contextmanager
def gone_is_fine() -> Iterator[None]:
    """For a removal that may be sent again after its answer was lost."""
    try:
        yield
    except Refusal as refusal:
        if refusal.problem.status != 404:
            raise


def refused(refusal: Refusal) -> Response:
    problem = refusal.problem
    marks = refusal if isinstance(refusal, FormRefusal) else FormRefusal(problem.code)
    if from_script():
        answer = {"detail": problem.detail, "mistakes": marks.mistakes, "inputs": marks.inputs}
        return reply({"refused": problem.code, **answer}, problem.status)
    name = (request.view_args or {}).get("name")
    back = name if request.method == "POST" and problem.status != 404 else None
    values = {"problem": problem, "mistakes": marks.mistakes, "back": back}
    return page("problem", problem.status, retries=request.method == "GET", **values)


def prose(text: str) -> Markup:
    """Sets `fields` as code. Quoted names are users' text, and stay as they are."""
    html, done = Markup(), 0
    for match in _QUOTED_OR_CODE.finditer(text):
        if match[1]:
            html += text[done : match.start()] + Markup("<code>{}</code>").format(match[1])
            done = match.end()
    return html + text[done:]


def literal(text: str) -> str:
    """Users' text as a string in Python or JavaScript, even inside a script tag."""
    return json.dumps(text, ensure_ascii=False).replace("<", "\\u003c")


def _root() -> str:
    return "/".join([".."] * (request.path.count("/") - 1)) or "."


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("upperhand.web.dashboard"),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (amount, chance, count, duration, exact, literal, percent, plural, prose)
    templates.filters.update({each.__name__: each for each in filters})
    templates.globals["Permission"] = Permission
    return templates
