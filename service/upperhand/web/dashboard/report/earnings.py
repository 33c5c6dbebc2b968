"""Says what an experiment has earned, in the reward's own unit."""

from typing import NamedTuple

from upperhand.model.results import Estimate
from upperhand.model.text import plural
from upperhand.web.dashboard.numbers import amount, count


class Comparison(NamedTuple):
    """`lean` is "up" or "down" only where the interval proves it, and else "level"."""

    lean: str
    claim: str
    detail: str


def lean(estimate: Estimate | None) -> str:
    if estimate is None:
        return "level"
    return "up" if estimate.low > 0 else "down" if estimate.high < 0 else "level"


def metric_lean(estimate: Estimate | None, guardrail: str | None) -> str:
    """As `lean`, where up is good. Without a guardrail nobody has said which way is good."""
    way = lean(estimate)
    if way == "level" or guardrail == "higher":
        return way
    return {"up": "down", "down": "up"}[way] if guardrail else "differs"


def total(reward_sum: float, binary: bool) -> str:
    return plural(reward_sum, "conversion") if binary else f"{amount(reward_sum)} in rewards"


def in_all(each: Estimate, decisions: int) -> Estimate:
    return Estimate(each.estimate * decisions, each.low * decisions, each.high * decisions)


def against(gain: Estimate, baseline: str, binary: bool) -> Comparison:
    """`gain` is a total. An unproven one is given only as its range, so that none is quoted."""
    margin = (gain.high - gain.low) / 2

    def size(value: float) -> str:
        return count(abs(value)) if binary else amount(abs(value), margin=margin)

    fewer = "fewer" if binary else "less"
    if lean(gain) == "level":
        span = f"from {size(gain.low)} {fewer} to {size(gain.high)} more"
        detail = f"The difference could be anything {span}."
        return Comparison("level", f"No proven gain over {baseline}.", detail)
    near, far = sorted((gain.low, gain.high), key=abs)
    way = "more" if gain.low > 0 else fewer
    claim = f"About {size(gain.estimate)} {way} than {baseline} would have earned."
    return Comparison(lean(gain), claim, f"It is between {size(near)} and {size(far)} {way}.")
