"""One version of an experiment, laid out for answering calls quickly."""

import re
import struct
from hashlib import blake2s

import msgspec
from msgspec import Struct

from upperhand.model.definition import NO_PAYLOAD
from upperhand.model.experiment import Experiment
from upperhand.model.policy import Rules
from upperhand.model.text import NAME
from upperhand.store import layout

DECISION_ID = re.compile(rf"({NAME})\.[0-9a-f]{{28}}")
_first_word = struct.Struct("<Q").unpack_from


class Plan(Struct):
    """What the scripts need of a definition. Times are in milliseconds."""

    rules: Rules
    arms: list[int]  # enabled, in declared order
    window: int
    closed_before: int
    sticky: int
    period: int
    period_size: int


class Compiled:
    def __init__(self, experiment: Experiment, version: bytes) -> None:
        definition = experiment.definition
        reward, listed = definition.reward, definition.listed
        self.experiment, self.definition, self.version = experiment, definition, version
        self.name, self.key = experiment.name, layout.key(experiment.name)

        ids = {name: number for number, name in enumerate(experiment.arms, 1)}
        payloads = {arm.name: arm.payload for arm in listed}
        self.arms = {at: (name, payloads.get(name, NO_PAYLOAD)) for name, at in ids.items()}
        self.listed = {arm.name: ids[arm.name] for arm in listed}
        self.enabled = {name: ids[name] for name in experiment.enabled}
        self.control = ids.get(experiment.control, 0)
        self.pinned = ids.get(experiment.pinned or "", 0)
        self.halted = None if experiment.state == "running" else experiment.state
        declared = set(definition.segments)
        self.segments = {s: at for at, s in enumerate(experiment.segments, 1) if s in declared}

        self.plan = Plan(
            rules=Rules(
                policy=definition.chosen_policy,
                min=reward.min,
                max=reward.max,
                default=reward.unrewarded,
                arms=len(ids),
                segments=len(declared),
                floor=definition.floor,
                half_life=definition.half_life_seconds or 0.0,
            ),
            arms=[*self.enabled.values()],
            window=round(reward.window_seconds * 1000),
            closed_before=round(experiment.closed_before * 1000),
            sticky=round(definition.sticky_seconds * 1000),
            period=round(definition.period_seconds * 1000),
            period_size=max(500, 20 * len(listed)),
        )
        self.plan_json = msgspec.Raw(msgspec.json.encode(self.plan))
        self._salt = experiment.salt

    @property
    def pages(self) -> int:
        return -(-len(self.arms) // layout.PAGE)

    def totals_fields(self, *pools: int) -> list[bytes]:
        return [layout.totals_field(pool, page) for pool in pools for page in range(self.pages)]

    def horizon(self, now: float) -> float:
        """Decisions made before this time, in milliseconds, can no longer be rewarded."""
        return max(self.plan.closed_before, now - self.plan.window)

    def digest(self, text: bytes) -> bytes:
        """72 bits, keyed so that no caller can aim at a bucket or at the holdout."""
        return blake2s(self._salt + text).digest()[:9]

    def decision_id(self, ticket: int, nonce: bytes) -> str:
        """`ticket` is a decision's number and arm. Masked, it gives away no traffic figures."""
        mask = _first_word(blake2s(nonce + self._salt).digest())[0]
        return f"{self.name}.{ticket ^ mask:016x}{nonce.hex()}"

    def read_id(self, decision_id: str) -> tuple[int, int, int]:
        """The number, arm and nonce. Those of a forged id match no decision."""
        nonce = bytes.fromhex(decision_id[-12:])
        mask = _first_word(blake2s(nonce + self._salt).digest())[0]
        ticket = int(decision_id[-28:-12], 16) ^ mask
        return ticket >> 16, ticket & 0xFFFF, int.from_bytes(nonce, "little")
