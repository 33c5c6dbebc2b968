import json
import math
import subprocess
from pathlib import Path

from tests.support.api import KEYS

VISITORS = 1000


def test_failures_favour_no_arm_and_lose_no_click(service, program):
    experiment = service.create(["plain", "bold"], browser=True, policy="uniform")
    site = [program("node"), Path(__file__).with_name("site.js"), service.url, KEYS.browser]
    printed = subprocess.check_output([*site, experiment.name, str(VISITORS)], timeout=240)
    visitors = json.loads(printed)
    assert [each["arrived"] for each in visitors] == [int(each["owed"]) for each in visitors]
    assert not any(each["changed"] for each in visitors)

    pulls, rewards = experiment.column("pulls"), experiment.column("rewards")
    for arm in pulls:
        counted = [each for each in visitors if each.get("arm") == arm]
        assert (pulls[arm], rewards[arm]) == (len(counted), sum(each["owed"] for each in counted))
        # Half convert. Five standard errors, since the service's split is not seeded.
        assert abs(rewards[arm] / pulls[arm] - 0.5) < 5 * 0.5 / math.sqrt(pulls[arm])
    assert sum(pulls.values()) > 0.9 * VISITORS
