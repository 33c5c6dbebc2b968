"""Which fields the form has, in its own words, and the goals that a new one starts from."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, get_args

from msgspec import Meta

from upperhand.model.policy import PolicyName
from upperhand.web.dashboard.form.fields import (
    Choice,
    Field,
    Flag,
    Json,
    Names,
    Number,
    Paragraph,
    Time,
)


@dataclass(frozen=True)
class Rows:
    """A list of objects, one a row. The first column names the row."""

    path: str
    noun: str
    columns: tuple[Field, ...]

    def __getitem__(self, path: str) -> Field:
        return {column.path: column for column in self.columns}[path]


@dataclass(frozen=True)
class Goal:
    label: str
    example: str
    settings: dict[str, Any]  # by path; None leaves a field for the user to fill


_POLICY_LABELS = {
    "auto": "auto: earns most on real click rates",
    "contextual": "contextual: learns which arm suits which visitor",
    "top_two": "top_two: proves a winner soonest",
    "uniform": "uniform: an even split, as in an A/B test",
    "split": "split: fixed shares that you set",
    "ucb1": "ucb1: the classic, which explores widely",
    "thompson": "thompson: Thompson sampling",
    "epsilon_greedy": "epsilon_greedy: the best so far, or now and then any arm",
}
POLICY = Choice(
    "policy.name",
    "Policy",
    "How traffic is shared among the arms.",
    options=tuple((name, _POLICY_LABELS.get(name, name)) for name in get_args(PolicyName)),
)
PARAMETERS: dict[str, list[Field]] = {
    "ucb1": [
        Number("policy.exploration", "Exploration", "Higher explores more.", "2"),
        Number("policy.scale", "Scale", "How far apart rewards can be.", "Automatic"),
        Flag("policy.strict", "Follow the textbook to the letter"),
    ],
    "epsilon_greedy": [
        Number("policy.epsilon", "Epsilon", "The chance of picking any arm, from 0 to 1.", "0.1"),
    ],
}

ARMS = Rows(
    "arms",
    "arm",
    (
        Field("name", "Arm name"),
        Json("payload", "Payload", blank="Payload (JSON, optional)"),
        Json("features", "Features", blank="Features (JSON, optional)"),
        Number("weight", "Weight", blank="Weight", kind=Annotated[float, Meta(ge=0, le=1e15)]),
        Json("prior", "Prior counts", blank="None"),
        Field("expires_at", "Expires at", blank="Never"),
    ),
)
_GUARDRAILS = (("", "None"), ("lower", "Lower is better"), ("higher", "Higher is better"))
METRICS = Rows(
    "metrics",
    "metric",
    (
        Field("event", "Event"),
        Number("min", "Lowest", blank="0"),
        Number("max", "Highest", blank="1"),
        Choice("guardrail", "Guardrail", blank="", options=_GUARDRAILS),
        Flag("disable", "Disable an arm that trips it"),
    ),
)
LISTS = (ARMS, METRICS)

_SETTINGS = (
    Paragraph("description", "Description", blank="What it tests and why, for your team"),
    Number("reward.min", "Lowest reward", "0 for clicks and sales."),
    Number("reward.max", "Highest reward", "1 for clicks; for revenue, the largest order."),
    Time(
        "reward.window_seconds",
        "Reward window",
        "How late a reward may come. Proof waits this long.",
    ),
    Number("reward.default", "Default reward", "A decision’s worth until a reward comes.", "0"),
    Flag("reward.sampled", "Only some decisions are scored, and the rest say nothing", kind=bool),
    Field("reward.event", "Reward event", "The event that /track counts as the reward.", "None"),
    Time("reward.grace_seconds", "Grace", "How long after the window a report may come.", "None"),
    Number("floor", "Floor", "The share spread evenly over the arms. 0.1 helps to prove a winner."),
    Number("holdout", "Holdout", "The share of users kept out, to measure the lift. Try 0.05."),
    Time("half_life_seconds", "Half-life", "How fast the policy forgets.", "Never"),
    Names("segments", "Segments", "Kinds of visitor that are learnt apart.", "One a line"),
    Flag("finish.on_winner", "Finish as soon as a winner is proven"),
    Number("finish.after_decisions", "Finish after this many decisions", blank="No limit"),
    Time("finish.after_seconds", "Finish after this long", blank="No limit"),
    Time("finish.delete_after_seconds", "Then delete it after", blank="Never"),
    Time("sticky_seconds", "Users keep their arm for"),
    Time("retention_seconds", "Decisions stay exportable for"),
    Time("period_seconds", "Longest period", "Arms are compared within each period."),
    Flag("browser", "Let web pages call it with the public browser key"),
)
SETTINGS = {field.path: field for field in _SETTINGS}
# The inputs that templates/form.html hides, and that then count for nothing.
NOT_IN_A_CATALOG = re.compile(
    r"segments|reward\.sampled|finish\..*|metrics\.\w+\.(guardrail|disable)"
)
ONLY_IN_A_SPLIT = re.compile(r"arms\.\w+\.weight")

_DAY = 86400
_TEST = {
    "policy.name": "auto",
    "floor": 0.1,  # without one, `auto` starves the losers and seldom proves a winner
    "holdout": 0,
    "reward.max": 1,
    "reward.window_seconds": _DAY,
}
GOALS = {
    "clicks": Goal("More clicks or sign-ups", "Headlines, buttons, subject lines", _TEST),
    "revenue": Goal(
        "More revenue",
        "Prices, offers, checkout flows",
        _TEST | {"reward.max": None, "reward.window_seconds": 7 * _DAY},
    ),
    "personalise": Goal(
        "The best arm for each visitor",
        "By device, country, plan or history",
        _TEST | {"policy.name": "contextual", "floor": 0.05, "holdout": 0.05},
    ),
    "catalog": Goal(
        "Recommend from a catalog",
        "Top stories, “you may also like”",
        _TEST | {"policy.name": "contextual", "floor": 0, "holdout": 0.05},
    ),
}
