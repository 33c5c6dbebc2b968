import json
from pathlib import Path


def test_a_key_is_made_used_listed_and_revoked(upperhand, service):
    made = upperhand("keys", "create", "cms", "--role", "viewer", "--experiments", "news-*, blog")
    key = made.stdout.strip()
    assert upperhand("list", UPPERHAND_ADMIN_KEY=key).exit_code == 0
    refused = upperhand("pause", "news-1", UPPERHAND_ADMIN_KEY=key).stderr
    assert "This viewer key may not change experiments" in refused
    listed = upperhand("keys", "list").stdout
    assert ("news-*, blog" in listed, key in listed) == (True, False)
    assert upperhand("keys", "revoke", "cms").stdout == "cms: revoked\n"
    assert "There is no key 'cms'" in upperhand("keys", "revoke", "cms").stderr


def test_a_dry_run_says_what_apply_would_do_and_does_nothing(upperhand, service):
    experiment = service.create("AB", reward={"max": 10})
    experiment.select()
    before = service.ok("GET", experiment.path)

    def dry_run(name, **definition):
        Path("it.json").write_text(json.dumps(before | definition))
        return upperhand("apply", "--dry-run", "--name", name, "it.json")

    assert dry_run(experiment.name).stdout == f"{experiment.name}: unchanged\n"
    assert "would be updated. Added “C”" in dry_run(experiment.name, arms=[*"ABC"]).stdout
    narrowed = dry_run(experiment.name, reward={"max": 5})
    assert (narrowed.exit_code, "cannot narrow" in narrowed.stderr) == (1, True)
    assert dry_run("not-made").stdout == "not-made: would be created\n"
    assert service.ok("GET", experiment.path) == before
    assert service.send("GET", "/experiments/not-made").status == 404
