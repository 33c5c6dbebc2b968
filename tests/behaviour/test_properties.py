"""The service against independent models, under generated traffic."""

import math
from collections import Counter
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from upperhand.simulation.player import Player

ARMS = list("ABCDE")
POLICIES = ["ucb1", "auto", "thompson", "epsilon_greedy", "uniform"]


class PlainUcb1:
    def __init__(self, arms, scale, default):
        self.arms, self.scale, self.default = arms, scale, default
        self.pulls, self.rewards, self.sums, self.last = Counter(), Counter(), Counter(), Counter()

    def score(self, arm):
        if not (n := self.pulls[arm]):
            return math.inf
        mean = (self.sums[arm] + self.default * (n - self.rewards[arm])) / n
        return mean + self.scale * math.sqrt(2 * math.log(self.pulls.total()) / n)

    def choose(self):
        arm = max(self.arms, key=lambda arm: (self.score(arm), -self.last[arm]))
        self.pulls[arm] += 1
        self.last[arm] = self.pulls.total()
        return arm


@pytest.mark.parametrize("seed", range(4))
def test_ucb1_agrees_under_late_missing_repeated_and_reordered_rewards(api, seed):
    random = Random(seed)
    arms = [str(n) for n in range(random.choice([2, 3, 7, 40]))]
    low, default, high = random.choice([(0, 0, 1), (-5, 1.5, 20), (0, 0, 200)])
    experiment = api.create(arms, reward={"min": low, "max": high, "default": default})
    model, sent, rewarded = PlainUcb1(arms, high - low, default), [], set()
    for _ in range(40):
        for decision in experiment.selects(random.randint(1, 8)):
            assert decision["arm"] == model.choose()
            sent += [decision] * random.choice([0, 1, 1, 2])
        random.shuffle(sent)
        for _ in range(min(len(sent), random.randint(0, 5))):
            decision, value = sent.pop(), random.choice([low, high, random.uniform(low, high)])
            first = decision["decision_id"] not in rewarded
            assert experiment.reward(decision, value) == ("counted" if first else "duplicate")
            rewarded.add(decision["decision_id"])
            model.rewards[decision["arm"]] += first
            model.sums[decision["arm"]] += value * first
    assert experiment.column("score") == {arm: model.score(arm) for arm in arms}


@pytest.mark.parametrize("policy", ["ucb1", {"name": "epsilon_greedy", "epsilon": 0}])
def test_the_simulator_makes_the_same_choices_as_the_service(local, policy):
    arms, segments, random = [str(n) for n in range(1, 41)], [None, "x", "y"], Random(2)
    experiment = local.create(arms, policy=policy, segments=segments[1:])
    player = Player(local.store.experiments.load(experiment.name).config.rules)
    for step in range(400):
        segment = random.randrange(3)
        if step % 10 == 9:
            served = experiment.rank(3, segment=segments[segment])
            played = player.rank(3, segment=segment)
        else:
            served = [experiment.select(segment=segments[segment])]
            played = [player.choose(segment=segment)]
        assert [int(each["arm"]) for each in served] == [each.arm for each in played]
        if random.random() < played[-1].arm / 60:
            experiment.reward(served[-1])
            player.learn(played[-1], 1.0)


def test_any_mix_of_operations_loses_and_doubles_nothing(local):
    some_arms = st.lists(st.sampled_from(ARMS), min_size=1, unique=True)
    segments = st.sampled_from([None, "x", "y"])

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.listed, self.disabled, self.halted = ARMS[:3], set(), False
            self.experiment = local.create(self.listed, reward={"window_seconds": 100})
            self.now, self.stale = 0, []
            self.forget()

        def forget(self):
            self.made, self.users, self.rewarded = {}, {}, set()
            self.pulls, self.sums = Counter(), Counter()

        def available(self, eligible=None):
            return (set(self.listed) - self.disabled) & set(eligible or ARMS)

        def record(self, decision, eligible):
            assert decision["arm"] in self.available(eligible)
            assert (decision["reason"] in ("paused", "pinned")) == self.halted
            if decision["decision_id"] and decision["decision_id"] not in self.made:
                assert decision["reason"] != "sticky"
                self.made[decision["decision_id"]] = (decision, self.now)
                self.pulls[decision["arm"]] += decision["reason"] == "policy"

        @rule(
            arms=some_arms,
            policy=st.sampled_from(POLICIES),
            floor=st.sampled_from([0, 0.3]),
            holdout=st.sampled_from([0, 0.3]),
            half_life_seconds=st.sampled_from([None, 50]),
            segments=st.sampled_from([[], ["x"], ["y", "x"]]),
        )
        def update(self, arms, **settings):
            reply = self.experiment.try_put(arms, reward={"window_seconds": 100}, **settings)
            assert reply.status == (200 if set(arms) - self.disabled else 409)
            self.listed = arms if reply.status == 200 else self.listed

        @rule(
            action=st.sampled_from(["pause", "resume", "resume", "pin", "disable", "enable"]),
            arm=st.sampled_from(ARMS),
        )
        def act(self, action, arm):
            body = None if action in ("pause", "resume") else {"arm": arm}
            if local.send("POST", f"{self.experiment.path}/{action}", body).status != 200:
                return
            if action in ("disable", "enable"):
                self.disabled = self.disabled - {arm} | ({arm} if action == "disable" else set())
            else:
                self.halted = action != "resume"

        @rule(user=st.none() | st.integers(1, 4), eligible=st.none() | some_arms, segment=segments)
        def select(self, user, eligible, segment):
            reply = self.experiment.try_select(user_id=user, eligible=eligible, segment=segment)
            assert reply.status == (200 if self.available(eligible) else 409)
            if reply.status == 200:
                decision, before = reply.json, self.users.get(user)
                self.record(decision, eligible)
                if before and before["reason"] != "holdout" and not self.halted:
                    kept = before["arm"] in self.available(eligible)
                    assert (decision["arm"] == before["arm"]) == kept
                if user and decision["decision_id"]:
                    self.users[user] = decision

        @rule(count=st.integers(1, 4), segment=segments)
        def rank(self, count, segment):
            ranked = self.experiment.rank(count, segment=segment)
            assert len({each["arm"] for each in ranked}) == min(count, len(self.available()))
            for decision in ranked:
                self.record(decision, None)

        @rule(pick=st.integers(0, 50), value=st.sampled_from([0, 0.25, 1]))
        def reward(self, pick, value):
            if self.stale:
                assert self.experiment.try_reward(self.stale.pop()).status == 410
            if not self.made:
                return
            decision, when = list(self.made.values())[-1 - pick % len(self.made)]
            reply = self.experiment.try_reward(decision, value)
            if self.now - when > 100:
                assert reply.status == 410
            elif decision["decision_id"] in self.rewarded:
                assert reply.json == {"result": "duplicate"}
            else:
                assert reply.json == {"result": "counted"}
                self.rewarded.add(decision["decision_id"])
                self.sums[decision["arm"]] += value * (decision["reason"] == "policy")

        @rule()
        def wait(self):
            local.advance(70)
            self.now += 70
            local.upkeep()

        @rule()
        def reset(self):
            self.experiment.act("reset")
            self.stale += [decision for decision, _ in self.made.values()]
            self.forget()

        @invariant()
        def counts_match(self):
            arms = self.experiment.stats()["arms"]
            assert Counter({arm["name"]: arm["pulls"] for arm in arms}) == self.pulls
            assert Counter({arm["name"]: arm["reward_sum"] for arm in arms}) == self.sums

        def teardown(self):
            assert [row["decision_id"] for row in self.experiment.log()] == list(self.made)
            arms = self.experiment.results()["arms"]
            assert Counter({arm["name"]: arm["pulls"] for arm in arms}) == self.pulls
            local.store.delete(self.experiment.name)

    run_state_machine_as_test(Machine, settings=settings(max_examples=40, stateful_step_count=60))
