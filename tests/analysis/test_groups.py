import numpy as np

from upperhand.analysis.groups import describe


def visitors(count=2000):
    random = np.random.default_rng(0)
    return [
        {
            "device": str(random.choice(["phone", "desk", "tablet"])),
            "basket": int(random.integers(1, 5)) * 1000,
            "member": bool(random.integers(2)),
            "tags": random.choice(["sale", "new", "gift"], 1).tolist(),
            "noise": random.normal(),
        }
        for _ in range(count)
    ]


def lines(contexts, rule):
    groups = describe(contexts, [rule(each) for each in contexts]).groups
    assert abs(sum(group.share for group in groups) - 1) < 1e-9
    return {group.description: group.arms[0].arm for group in groups}


def test_a_rule_is_put_in_its_own_words():
    def rule(visitor):
        return "app" if visitor["device"] == "phone" else "bc"[visitor["basket"] > 2000]

    assert lines(visitors(), rule) == {
        "device is “phone”": "app",
        "device is not “phone” and basket is over 2,000": "c",
        "device is not “phone” and basket is at most 2,000": "b",
    }


def test_tags_and_flags_read_naturally():
    def rule(visitor):
        return "a" if visitor["member"] else "bc"["sale" in visitor["tags"]]

    assert lines(visitors(), rule) == {
        "member is true": "a",
        "member is false and tags includes “sale”": "c",
        "member is false and tags does not include “sale”": "b",
    }


def test_chance_makes_no_groups():
    random = np.random.default_rng(1)
    for count in (1, 60, 2000):
        assert [*lines(visitors(count), lambda _: str(random.choice(["a", "b"])))] == ["everyone"]
    assert lines([{}] * 50, lambda _: "a") == {"everyone": "a"}
