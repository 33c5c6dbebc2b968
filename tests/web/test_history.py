def test_a_description_is_kept_and_its_change_is_recorded(local):
    experiment = local.create(description="Owner: the growth team\n<b>Why</b>")
    assert local.ok("GET", experiment.path)["description"] == "Owner: the growth team\n<b>Why</b>"
    assert experiment.try_put(description="x" * 2001).refusal == (400, "invalid_request")
    assert "description" not in experiment.put()
    assert "description" in experiment.results()["history"][-1]["detail"]


def test_the_history_names_the_key_that_acted(local):
    experiment = local.create()
    experiment.act("pause")
    assert [each["actor"] for each in experiment.results()["history"]] == [
        "UPPERHAND_ADMIN_KEY"
    ] * 2
