import json


def test_a_person_is_looked_up_by_any_id_and_erased_only_with_consent(upperhand, service):
    experiment = service.create()
    user, guest = f"ann-{experiment.name}", f"guest-{experiment.name}"
    experiment.select(user_id=guest, context={"device": "phone"})
    service.ok("POST", "/users/alias", {"user_id": user, "alias": guest})

    shown = upperhand("users", "lookup", guest).stdout
    assert shown.startswith(f"“{user}” (also “{guest}”)")
    assert shown.count(f"{experiment.name}  A") == 2  # the arm that they keep, and the decision
    record = json.loads(upperhand("users", "lookup", user, "--json").stdout)
    assert record["decisions"][0]["context"] == {"device": "phone"}

    assert upperhand("users", "erase", user, input="n\n").exit_code == 1
    assert upperhand("users", "lookup", guest).stdout == shown
    erased = upperhand("users", "erase", user, "--yes").stdout
    assert erased == f"{user}: erased (ids: 2, decisions now anonymous: 1)\n"
    assert "Nothing is stored" in upperhand("users", "lookup", guest).stdout
    assert "Nothing is stored" in upperhand("users", "erase", guest, "--yes").stdout
    assert experiment.stats()["total_pulls"] == 1
