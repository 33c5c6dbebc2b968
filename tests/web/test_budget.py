from tests.support.api import KEYS

HEAVY = [{"name": "A", "payload": "x" * 60_000}]


def batch(local, experiment, count, key):
    body = {"requests": [{"experiment": experiment.name}] * count}
    return local.send("POST", "/select/batch", body, key)


def test_the_public_key_may_ask_little_at_once(local):
    experiment = local.create(browser=True)
    assert batch(local, experiment, 101, KEYS.browser).refusal == (413, "too_large")
    wordy = {"experiment": experiment.name, "eligible": ["A"] + ["x" * 200] * 2000}
    assert local.send("POST", "/select", wordy, KEYS.browser).refusal == (413, "too_large")
    assert experiment.stats()["total_pulls"] == 0
    assert local.send("POST", "/select", wordy, KEYS.client).status == 200
    answers = batch(local, experiment, 100, KEYS.browser).json["results"]
    assert [each["reason"] for each in answers] == ["policy"] * 100


def test_a_full_reply_refuses_the_remaining_calls_uncounted(local):
    experiment = local.create(HEAVY, browser=True)
    reply = batch(local, experiment, 100, KEYS.browser)
    assert len(reply.body) < 2**20 + 70_000
    codes = [each.get("code") for each in reply.json["results"]]
    assert codes == [None] * 18 + ["too_large"] * 82
    assert experiment.stats()["total_pulls"] == 18


def test_rankings_fill_a_reply_by_their_slots(local):
    experiment = local.create([HEAVY[0] | {"name": name} for name in "ABCDE"], browser=True)
    body = {"requests": [{"experiment": experiment.name, "count": 5, "preview": True}] * 100}
    answers = local.ok("POST", "/rank/batch", body, key=KEYS.browser)["results"]
    assert [each.get("code") for each in answers] == [None] * 4 + ["too_large"] * 96


def test_a_secret_key_gets_a_full_batch_whatever_the_payloads(local):
    experiment = local.create(HEAVY)
    assert batch(local, experiment, 1000, KEYS.client).body.count(b'"policy"') == 1000


def test_an_empty_batch_is_answered(local):
    assert batch(local, local.create(), 0, KEYS.client).json == {"results": []}
