"""A secret parameter that is removed with `--confirm` stays at the broker, and must stay private."""

import pytest

from tests.core.test_secrets_manager import KEYS, make_anew
from tests.support.broker import Reply

QUOTES_IT = Reply(400, {"description": "It stays the-old-one"})


@pytest.fixture(params=["provisioned", "adopted"])
def it(request, stage, broker):
    stage.input("keys", {"token": "the-old-one", "region": "north"})
    it = stage.instance(parametersFrom=["keys"]).create()
    if request.param == "adopted":
        external_id = it.id
        it.post("abandon")
        assert it.adopt(external_id).ready
    make_anew(stage, {"region": "south"})
    broker.script("update", Reply(200, {"dashboard_url": "https://new.example/?token=the-old-one"}))
    assert it.post("retry?confirm=true").ready
    return it


def test_messages_are_withheld_until_the_parameter_is_set_again(stage, broker, it):
    broker.script("update", QUOTES_IT)
    assert "withheld" in it.edit(plan="large").status.message

    stage.input("keys", {"token": "the-new-one", "region": "south"})
    broker.script("update", QUOTES_IT)
    assert "withheld" in it.post("retry").status.message
    assert not stage.items_with("the-old-one")

    assert it.post("retry").ready
    broker.script("update", Reply(400, {"description": "No way back"}))
    assert "No way back" in it.edit(plan="small").status.message


def test_many_later_versions_of_the_secret_do_not_end_the_withholding(stage, broker, it):
    for number in range(40):
        stage.input("keys", {"region": f"region-{number}"})
        assert it.post("retry").ready
    broker.script("update", QUOTES_IT)
    assert "withheld" in it.edit(plan="large").status.message
    assert not stage.items_with("the-old-one")


def test_the_new_value_stays_private_if_its_secret_is_deleted_during_the_update(stage, broker, it):
    def delete_the_secret_and_quote_it(_):
        stage.vault.delete(KEYS)
        stage.clock.sleep(20)  # the worker's cached copy expires
        return Reply(200, {"dashboard_url": "https://new.example/?token=the-new-one"})

    stage.input("keys", {"token": "the-new-one", "region": "south"})
    broker.script("update", Reply(429, headers={"Retry-After": "290"}), delete_the_secret_and_quote_it)
    it.post("retry")
    stage.run(400)
    assert (it.ready, stage.items_with("the-new-one")) == (True, [])
