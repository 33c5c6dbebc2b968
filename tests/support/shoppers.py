"""Retrying callers who use every kind of write, and a ledger of what each decision must hold."""

import json
from collections import Counter

from tests.support.crowd import Crowd

SETTINGS = {
    "reward": {"event": "purchase", "max": 1000},
    "metrics": [{"event": "signup", "max": 9}],
}
# Each kind of event has a digit of its own, so a total shows which were lost or doubled.
REWARD, PURCHASE, REPEAT = 1, 10, 100
LOGINS = 2  # in each batch of visitors


class Shoppers(Crowd):
    """Each guest is in two experiments. All buy, and some earn a reward, sign up or log in."""

    def __init__(self, service, callers, batch):
        self._experiments = [service.create(policy=each, **SETTINGS) for each in ("ucb1", "auto")]
        super().__init__(self._experiments[0], callers, batch)
        self.ledger = {}  # each decision's reward and signups
        self.events = self.aliases = self._strays = 0

    def audit(self):
        found, unmatched = Counter(), dict(self.ledger)
        for experiment in self._experiments:
            rows = experiment.api.send(
                "GET", f"{experiment.path}/decisions.jsonl"
            ).body.splitlines()
            earned = 0
            for row in map(json.loads, rows):
                earned += row["reward"] or 0
                if not (due := unmatched.pop(row["decision_id"], None)):
                    found["doubled decisions"] += 1
                    continue
                held = row["reward"] or 0, row.get("metrics", {}).get("signup", 0)
                for got, wanted in zip(_digits(*held), _digits(*due), strict=True):
                    found["lost rewards"] += got < wanted
                    found["doubled rewards"] += got > wanted
            stats = experiment.stats()
            assert stats["total_pulls"] == len(rows)
            assert sum(arm["reward_sum"] for arm in stats["arms"]) == earned
        found["lost decisions"] += len(unmatched)
        found["doubled decisions"] += self._strays
        return {
            name: found[name]
            for name in ("lost decisions", "lost rewards", "doubled decisions", "doubled rewards")
        }

    def _visit(self, numbers):
        guests = [f"guest {n}" for n in numbers]
        held = dict(zip(guests, self._decisions(guests), strict=True))
        due = {each: [0, 0] for pair in held.values() for each in pair}

        rewarded = [held[guest][0] for guest in guests[::2]]
        self._insist(
            "/reward", [{"decision_id": each, "reward": REWARD, "event_id": 1} for each in rewarded]
        )
        for each in rewarded:
            due[each][0] += REWARD

        users = {guest: guest.replace("guest", "user") for guest in guests[:LOGINS]}
        for guest, user in users.items():
            (linked,) = self._insist("/users/alias", [{"user_id": user, "alias": guest}])
            assert "result" in linked, linked
        for guest, again in zip(users, self._decisions(users.values()), strict=True):
            self._strays += again != held[guest]

        events = [(guest, "purchase", PURCHASE) for guest in guests]
        events += [(guest, "purchase", REPEAT) for guest in guests[::3]]
        events += [(guest, "signup", 1) for guest in guests[::4]]
        calls = [
            {"user_id": users.get(guest, guest), "event": event, "value": value, "event_id": value}
            for guest, event, value in events
        ]
        self._insist("/track", calls)
        for guest, event, value in events:
            for each in held[guest]:
                due[each][event == "signup"] += value

        self.ledger |= {each: tuple(totals) for each, totals in due.items()}
        self.events += len(rewarded) + len(events)
        self.aliases += len(users)
        self.decisions += due

    def _decisions(self, users):
        """For each user, their decision id in each experiment."""
        calls = [{"experiment": x.name, "user_id": u} for u in users for x in self._experiments]
        ids = [each["decision_id"] for each in self._insist("/select", calls)]
        return list(zip(ids[::2], ids[1::2], strict=True))


def _digits(reward, signups):
    return [*(reward // each % 10 for each in (REWARD, PURCHASE, REPEAT)), signups]
