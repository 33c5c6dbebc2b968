"""The service agrees with a short ledger, under any mix of events, aliases and erasures."""

from random import Random

import pytest

RANGES = {"purchase": 50, "visit": 3}
IDS = [f"id-{n}" for n in range(9)]


class Ledger:
    def __init__(self):
        self.people = {each: [each] for each in IDS}  # shared lists, the user's own id first
        self.held = {}  # (experiment, id): decision id
        self.events = {}  # decision id: {(event, event id): value}

    def decisions(self, experiment, user):
        found = (self.held.get((experiment, each)) for each in self.people[user])
        return [each for each in found if each]

    def alias(self, user, alias):
        person, joining = self.people[user], self.people[alias]
        if person is joining:
            return 200
        if joining[0] != alias:
            return 409
        person += joining
        self.people |= dict.fromkeys(joining, person)
        return 200

    def track(self, experiment, user, event, event_id, value):
        if not (decisions := self.decisions(experiment, user)):
            return None
        searched = decisions if event_id else decisions[:1]
        if any((event, event_id) in self.events[each] for each in searched):
            return "duplicate"
        self.events[decisions[0]][event, event_id] = value
        return "counted"

    def erase(self, user):
        ids = [*self.people[user]]
        self.held = {key: value for key, value in self.held.items() if key[1] not in ids}
        self.people |= {each: [each] for each in ids}

    def total(self, decision_id, event):
        values = [value for (name, _), value in self.events[decision_id].items() if name == event]
        return min(max(sum(values), 0), RANGES[event]) if values else None


@pytest.mark.parametrize("seed", range(2))
def test_the_service_agrees_with_a_ledger(api, seed):
    random, ledger = Random(seed), Ledger()
    settings = {
        "reward": {"event": "purchase", "max": RANGES["purchase"]},
        "metrics": [{"event": "visit", "max": RANGES["visit"]}],
    }
    experiments = [api.create(**settings), api.create(policy="uniform", **settings)]
    for _ in range(250):
        user, step = random.choice(IDS), random.random()
        if step < 0.3:
            experiment = random.choice(experiments)
            decision, held = (
                experiment.select(user_id=user),
                ledger.decisions(experiment.name, user),
            )
            assert decision["reason"] == ("sticky" if held else "policy")
            assert not held or decision["decision_id"] == held[0]
            if not held:
                ledger.held[experiment.name, ledger.people[user][0]] = decision["decision_id"]
                ledger.events[decision["decision_id"]] = {}
        elif step < 0.38:
            alias = random.choice(IDS)
            assert api.alias(user, alias).status == ledger.alias(user, alias)
        elif step < 0.41:
            api.ok("POST", "/users/erase", {"user_id": user})
            ledger.erase(user)
        else:
            event, event_id = random.choice([*RANGES]), random.choice([None, *"abcdef"])
            value = random.randint(-RANGES[event] if event_id else 0, RANGES[event])
            results = {
                x.name: ledger.track(x.name, user, event, event_id, value) for x in experiments
            }
            expected = {name: result for name, result in results.items() if result}
            assert api.track(user, event, value, event_id=event_id) == expected

    for experiment in experiments:
        evidence, log = api.store.evidence(experiment.name), experiment.log()
        for row in log:
            assert row["reward"] == ledger.total(row["decision_id"], "purchase")
            assert row["metrics"].get("visit") == ledger.total(row["decision_id"], "visit")
        for event, totals in (("purchase", evidence.totals), ("visit", evidence.metric_totals[1])):
            for arm, counts in zip("ABC", totals[0].tolist(), strict=True):
                own = [ledger.total(x["decision_id"], event) for x in log if x["arm"] == arm]
                sums = [each for each in own if each is not None]
                assert counts == [len(own), len(sums), sum(sums), sum(x * x for x in sums)]
