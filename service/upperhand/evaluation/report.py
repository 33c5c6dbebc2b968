"""What an evaluation found. `upperhand evaluate --json` prints it as it stands."""

from msgspec import Struct


class Logged(Struct):
    mean_reward: float
    rows: int
    arms: int


class PolicyValue(Struct):
    """Where the log cannot support an estimate, `mean_reward` is null and `reason` says why.

    `lead` is the mean reward less the logged one. `inverse_weighted` is the plain estimate, with
    no model and no normalising, for comparison with other tools. `curve` is the mean reward so far
    at even steps along the log.
    """

    policy: str
    mean_reward: float | None = None
    interval: tuple[float, float] | None = None
    effective_rows: float = 0.0
    lead: float | None = None
    lead_interval: tuple[float, float] | None = None
    inverse_weighted: float | None = None
    reason: str | None = None
    curve: list[float] = []


class Evaluation(Struct):
    logged: Logged
    policies: list[PolicyValue]
    notes: list[str]
