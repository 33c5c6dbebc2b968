"""What a policy achieved over many runs."""

from dataclasses import dataclass

import numpy as np

from upperhand.policies.arrays import Floats


@dataclass(frozen=True)
class Curves:
    """Means over runs, in up to 250 bins of steps."""

    steps: Floats  # each bin's last step
    reward: Floats  # a step
    regret: Floats  # so far
    shares: Floats  # by bin and arm; in a ranking, of the top slot


@dataclass(frozen=True)
class Outcome:
    """Each array has one value a run."""

    policy: str
    steps: Floats
    regrets: Floats
    rewards: Floats
    even_regrets: Floats  # what an even split would lose
    best_steps: Floats  # steps at which the best arm was served
    wrong_steps: Floats  # the most that any one arm was served while another was better
    curves: Curves | None  # None for a replay, whose tests differ in arms and length

    @property
    def regret(self) -> float:
        return float(self.regrets.mean())

    @property
    def regret_error(self) -> float | None:
        """The standard error of `regret`; None from a single run."""
        runs = self.regrets.size
        return float(self.regrets.std(ddof=1) / np.sqrt(runs)) if runs > 1 else None

    @property
    def regret_p99(self) -> float:
        return float(np.percentile(self.regrets, 99))

    @property
    def mean_reward(self) -> float:
        """The reward of an average step."""
        return float(self.rewards.sum() / self.steps.sum())

    @property
    def best_arm_share(self) -> float:
        return float(self.best_steps.sum() / self.steps.sum())

    @property
    def gain_over_even(self) -> float:
        """The reward that a run is expected to earn above an even split."""
        return float(self.even_regrets.mean()) - self.regret

    @property
    def wrong_runs(self) -> int:
        """Runs in which most traffic went to one wrong arm."""
        return int((self.wrong_steps > self.steps / 2).sum())

    def summary(self) -> dict[str, str | float | None]:
        names = (
            "regret regret_error regret_p99 mean_reward best_arm_share gain_over_even wrong_runs"
        )
        figures = {name: getattr(self, name) for name in names.split()}
        return {"policy": self.policy, **figures, "runs": self.regrets.size}
