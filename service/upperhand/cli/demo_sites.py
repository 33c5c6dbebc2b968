"""The demo's experiments, each with the visitors that it gets and what they truly want."""

from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import Any

from upperhand.client import Client, Decision

_VISITORS = 100  # an experiment, each round
_QUICK = {"period_seconds": 60, "retention_seconds": 600, "sticky_seconds": 60}
_WINDOW = {"window_seconds": 5}
_UNKNOWN_RATE = 0.1  # of an arm or item that is added while the demo runs


@dataclass(frozen=True)
class PlainTest:
    name: str
    settings: dict[str, Any]
    rates: dict[str, float]
    prices: dict[str, float] = field(default_factory=dict)

    def create(self, client: Client) -> None:
        client.put(self.name, arms=[*self.rates], **self.settings, **_QUICK)

    def visit(self, client: Client, chance: Random) -> None:
        calls = [_call(self.name, chance) | self.describe(chance) for _ in range(_VISITORS)]
        client.reward_batch(
            {"decision_id": decision.decision_id, "reward": self.prices.get(decision.arm, 1)}
            for call, decision in zip(calls, client.select_batch(calls), strict=True)
            if isinstance(decision, Decision) and chance.random() < self.rate(decision.arm, call)
        )

    def describe(self, chance: Random) -> dict[str, Any]:
        return {}

    def rate(self, arm: str, call: dict[str, Any]) -> float:
        return self.rates.get(arm, _UNKNOWN_RATE)


class PersonalOffer(PlainTest):
    """The offer that suits a visitor converts three times as well."""

    def describe(self, chance: Random) -> dict[str, Any]:
        device = chance.choice(["phone", "desktop"])
        return {"context": {"device": device, "age": chance.randint(18, 70)}}

    def rate(self, arm: str, call: dict[str, Any]) -> float:
        by_device = "Free delivery" if call["context"]["device"] == "phone" else "Gift cards"
        suits = "Student discount" if call["context"]["age"] < 30 else by_device
        return super().rate(arm, call) * (3 if arm == suits else 1)


class TopStories:
    """Stories differ in appeal, and are read four times as often in their own section."""

    name = "top-stories"
    _SUBJECTS = (
        ("sport", ("the cup final", "marathon training", "the transfer window", "youth cricket")),
        ("science", ("the new telescope", "deep-sea mining", "gene therapy", "fusion power")),
        ("money", ("mortgage rates", "the pension gap", "small exporters", "rent controls")),
        ("arts", ("the film festival", "street murals", "the opera season", "debut novels")),
    )
    _ANGLES = (
        *("Inside {}", "What next for {}?", "Five myths about {}", "A short history of {}"),
        *("The case for {}", "The truth about {}", "Your questions on {}", "In pictures: {}"),
    )
    _NOTICED = (1, 0.8, 0.6, 0.5, 0.4)  # by slot

    def __init__(self) -> None:
        appeal = Random(1).lognormvariate
        self._stories = {
            angle.format(subject): (topic, 0.03 * appeal(0, 0.5))
            for (topic, subjects), angle in product(self._SUBJECTS, self._ANGLES)
            for subject in subjects
        }

    def create(self, client: Client) -> None:
        about = "A catalog: five of these stories are recommended under each article."
        settings = {"catalog": True, "holdout": 0.1, "reward": _WINDOW, "description": about}
        client.put(self.name, **settings, **_QUICK)
        items = [{"name": name, "features": {"topic": t}} for name, (t, _) in self._stories.items()]
        client.change_arms(self.name, put=items)

    def visit(self, client: Client, chance: Random) -> None:
        slots = len(self._NOTICED)
        sections = [topic for topic, _ in chance.choices(self._SUBJECTS, k=_VISITORS // slots)]
        calls = [
            _call(self.name, chance) | {"count": slots, "context": {"section": section}}
            for section in sections
        ]
        client.reward_batch(
            {"decision_id": slot.decision_id}
            for section, ranking in zip(sections, client.rank_batch(calls), strict=True)
            if isinstance(ranking, list)
            for slot, noticed in zip(ranking, self._NOTICED, strict=False)
            if chance.random() < noticed * self._rate(slot.arm, section)
        )

    def _rate(self, story: str, section: str) -> float:
        topic, appeal = self._stories.get(story, ("", _UNKNOWN_RATE))
        return appeal * (4 if topic == section else 1)


def _call(experiment: str, chance: Random) -> dict[str, Any]:
    return {"experiment": experiment, "user_id": chance.randbytes(8).hex()}


def sites() -> list[PlainTest | TopStories]:
    return [
        PlainTest(
            "signup-button",
            {"policy": "ucb1", "holdout": 0.1, "reward": _WINDOW},
            {"Sign up": 0.10, "Get started": 0.13, "Try it free": 0.20, "Join now": 0.07},
        ),
        PlainTest(
            "monthly-price",
            {"policy": "auto", "floor": 0.1, "reward": {"max": 29, **_WINDOW}},
            {"$9": 0.12, "$19": 0.09, "$29": 0.04},
            {"$9": 9, "$19": 19, "$29": 29},
        ),
        PlainTest(
            "identical-twins",
            {"policy": "thompson", "reward": _WINDOW},
            {"left": 0.1, "right": 0.1},
        ),
        PersonalOffer(
            "home-offer",
            {"policy": "contextual", "floor": 0.05, "holdout": 0.1, "reward": _WINDOW},
            {"Free delivery": 0.08, "Student discount": 0.08, "Gift cards": 0.08},
        ),
        TopStories(),
    ]
