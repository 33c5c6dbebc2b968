"""Callers that retry until each call is acknowledged, and remember what was."""

import http.client
import itertools
import threading
import time
from collections import Counter

from tests.support.api import HttpApi
from tests.support.waiting import eventually


class Crowd:
    """Selects and rewards `batch` visitors at a time from each of `callers` threads."""

    def __init__(self, experiment, callers=4, batch=1):
        self.experiment, self._batch = experiment, batch
        self._api = HttpApi(experiment.api.url, keep_alive=True)
        self.decisions, self.rewarded = [], []  # acknowledged ones
        self.faults = 1  # how many were inflicted on it
        self.answered_at, self.setbacks, self.counted = [], Counter(), Counter()
        self._numbers, self._stopping, self._errors = itertools.count(), False, []
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(callers)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping = True
        for thread in self._threads:
            thread.join()
        assert not self._errors, self._errors[0]

    def go_on(self, decisions=50):
        """Waits for that many more."""
        goal = len(self.decisions) + decisions
        eventually(lambda: self._errors or len(self.decisions) >= goal, 60)

    def audit(self):
        """Acknowledged decisions and rewards that are not stored, and anything counted twice."""
        log, stats = self.experiment.log(), self.experiment.stats()
        stored = {row["decision_id"]: row["reward"] for row in log}
        assert stats["total_pulls"] == len(log)
        assert sum(arm["reward_sum"] for arm in stats["arms"]) == sum(filter(None, stored.values()))
        return {
            "lost decisions": len(set(self.decisions) - stored.keys()),
            "lost rewards": sum(stored.get(each) != 1 for each in self.rewarded),
            "doubled decisions": len(stored.keys() - set(self.decisions)),
            "doubled rewards": sum(times > 1 for times in self.counted.values()),
        }

    def _run(self):
        try:
            while not self._stopping:
                self._visit([next(self._numbers) for _ in range(self._batch)])
        except Exception as error:
            self._errors.append(error)

    def _visit(self, numbers):
        calls = [{"experiment": self.experiment.name, "request_id": n} for n in numbers]
        ids = [each["decision_id"] for each in self._insist("/select", calls)]
        self.decisions += ids
        receipts = self._insist("/reward", [{"decision_id": each} for each in ids])
        for each, receipt in zip(ids, receipts, strict=True):
            self.rewarded += [each] * ("result" in receipt)
            self.counted[each] += receipt.get("result") == "counted"

    def _insist(self, path, calls):
        def attempt():
            try:
                if len(calls) == 1:
                    answers = [self._api.send("POST", path, calls[0]).json]
                else:
                    reply = self._api.send("POST", f"{path}/batch", {"requests": calls})
                    answers = [reply.json] if reply.status == 503 else reply.json["results"]
            except (OSError, http.client.HTTPException):
                self.setbacks["connection"] += 1
                return None
            if any(a.get("reason") == "fallback" or a.get("status") == 503 for a in answers):
                self.setbacks["unavailable"] += 1
                return None
            self.answered_at.append(time.monotonic())
            return answers

        return eventually(attempt, 60)
