"""One version of an experiment, laid out for answering calls quickly."""

import math
import re
import struct
from base64 import b64encode
from collections.abc import Iterable
from hashlib import blake2s
from typing import Literal

import msgspec
from msgspec import Struct

from upperhand.model.calls import Select
from upperhand.model.experiment import Experiment, ExperimentState
from upperhand.model.policy import Rules
from upperhand.model.rules import rules_of
from upperhand.model.text import NAME
from upperhand.store import layout
from upperhand.store.stored import Ids

DECISION_ID = re.compile(rf"({NAME})\.[0-9a-f]{{28}}(?:[0-9a-f]{{4}})?")
_token = struct.Struct(">Q6s").unpack_from
_masks = struct.Struct("<QH").unpack_from


class Config(Struct, omit_defaults=True):
    """What the scripts need of a definition. Times are in milliseconds.

    An arm's seat is its place among the listed arms, from 1.
    """

    rules: Rules
    seating: int  # stands for `arms`
    enabled: int  # the id of the set of all enabled arms
    arms_ever: int
    window: int
    closed_before: int
    sticky: int
    period: int
    grace: int = 0
    arms: list[int] | None = None  # the id in each seat, unless each id is its seat
    candidates: list[int] | None = None  # the enabled seats, unless all are
    has_model: bool = False
    catalog: bool = False


class Compiled:
    def __init__(self, state: ExperimentState, ids: Ids, version: bytes) -> None:
        definition = state.definition
        reward, listed = definition.reward, definition.listed
        self.state, self.definition, self.ids, self.version = state, definition, ids, version
        self.name, self.key, self._salt = state.name, layout.key(state.name), state.salt
        self.whole: Experiment | None = None  # with the names left out, once something needs them

        seated = list(zip(ids.arms, listed, strict=True))
        self.arms = {number: (arm.name, arm.payload) for number, arm in seated}
        self.listed = {arm.name: number for number, arm in seated}
        seats = {arm.name: seat for seat, arm in enumerate(listed, 1)}
        self.enabled = {name: seats[name] for name in state.enabled}
        self.candidates = [*self.enabled.values()]
        self.control_seat = seats.get(state.control, 0)
        self.pinned_seat = seats.get(state.pinned or "", 0)
        self.halted: Literal["pinned", "paused"] | None = (
            "pinned" if state.pinned else "paused" if state.paused else None
        )
        self.has_model = definition.chosen_policy.personalises and not definition.catalog
        # When a listed arm next expires, in seconds. store/arms.py then leaves it out.
        expiries = [arm.expires_at.timestamp() for arm in listed if arm.expires_at]
        self.expires_at, self.all_expired = min(expiries, default=math.inf), False
        self.segments = dict(zip(definition.segments, ids.segments, strict=True))
        metric_ids = {metric.event: number for number, metric in enumerate(state.metrics, 1)}
        self.metrics = {
            each.event: (metric_ids[each.event], each) for each in definition.listed_metrics
        }

        every_seat = [*seats.values()]
        self.config = Config(
            rules=rules_of(definition),
            seating=self.set_id(self.listed),
            enabled=self.set_id(self.enabled),
            arms_ever=2**32 if definition.catalog else ids.arms_ever,
            window=round(reward.window_seconds * 1000),
            grace=round((reward.grace_seconds or 0) * 1000),
            closed_before=round(state.closed_before * 1000),
            sticky=round(definition.sticky_seconds * 1000),
            period=round(definition.period_seconds * 1000),
            arms=None if ids.arms == every_seat else ids.arms,
            candidates=None if self.candidates == every_seat else self.candidates,
            has_model=self.has_model,
            catalog=bool(definition.catalog),
        )
        self.config_json = msgspec.Raw(msgspec.json.encode(self.config))
        # The call that needs nothing from a worker, if the script alone can decide a select.
        needs_worker = self.halted or self.has_model or definition.holdout or definition.catalog
        self.bare_select = None if needs_worker else Select(self.name)

    def arm_in(self, seat: int) -> int:
        return self.ids.arms[seat - 1]

    def horizon(self, now: float) -> float:
        """Decisions made before this time, in milliseconds, can no longer be rewarded."""
        return max(self.config.closed_before, now - self.config.window - self.config.grace)

    def digest(self, text: bytes) -> bytes:
        """72 bits, keyed so that no caller can aim at a bucket or at the holdout."""
        return blake2s(self._salt + text).digest()[:9]

    def user_digest(self, user: str) -> bytes:
        """As scripts have it: JSON gives them a command's digest in base64."""
        return b64encode(self.digest(user.encode()))

    def set_id(self, arms: Iterable[str]) -> int:
        """Stands for these arms in this order. It is never 0, and has at most 48 bits."""
        return int.from_bytes(self.digest("\n".join(arms).encode())[:6]) or 1

    def decision_id(self, arm: int, number: int, nonce: bytes) -> str:
        """The number and arm are masked, so that an id gives away no traffic figures.

        The arm's upper 16 bits come last, and only where they are needed.
        """
        mask, upper_mask = _masks(blake2s(nonce + self._salt).digest())
        word = (number << 16 | arm & 0xFFFF) ^ mask
        text = f"{self.name}.{(word.to_bytes(8) + nonce).hex()}"
        return text if arm <= 0xFFFF else f"{text}{arm >> 16 ^ upper_mask:04x}"

    def read_id(self, decision_id: str) -> tuple[int, int, int]:
        """The number, arm and nonce. Those of a forged id match no decision."""
        token = bytes.fromhex(decision_id[len(self.name) + 1 :])
        word, nonce = _token(token)
        mask, upper_mask = _masks(blake2s(nonce + self._salt).digest())
        word ^= mask
        upper = int.from_bytes(token[14:]) ^ upper_mask if len(token) > 14 else 0
        return word >> 16, upper << 16 | word & 0xFFFF, int.from_bytes(nonce, "little")
