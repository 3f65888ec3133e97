"""`diff` and `apply` show the API's losses, ask once, and find every error before anything is sent."""

import json

import pytest

from tests.cli.gitops import PRUNE, binding, instance, meanwhile, restrict
from tests.support.broker import Reply
from tests.support.gateway_responses import REFUSALS

TTL = ", ttlSeconds: 60"
OFF = ", disabled: true"
LIVE = instance("db") + binding("app", "db") + instance("off") + binding("job", "off") + instance("old")
DESTRUCTIVE = (
    instance("db", more=TTL) + binding("app", "db") + instance("off", more=OFF) + binding("job", "off", more=OFF)
)


def policy(spec):
    return f"kind: Policy\nmetadata: {{namespace: default}}\nspec: {spec}\n---\n"


def losses(cli, options, text):
    return [loss for item in cli.json(f"diff -f - {options}", text)["items"] for loss in item["losses"]]


def test_all_losses_are_in_one_question_and_nothing_changes_without_an_answer(cli, served):
    cli("apply -f -", LIVE)
    writes = served.writes
    listed = losses(cli, PRUNE, DESTRUCTIVE)
    assert sorted((loss["name"], loss["effect"], loss["at"] is None) for loss in listed) == [
        ("app", "CredentialsRevoked", False),
        ("db", "DataDestroyed", False),
        ("job", "CredentialsRevoked", True),
        ("off", "DataDestroyed", True),
        ("old", "DataDestroyed", False),
    ]
    shown, question = cli(f"diff -f - {PRUNE}", DESTRUCTIVE), cli.fails(f"apply -f - {PRUNE}", DESTRUCTIVE)
    assert [loss for loss in listed if shown.count(loss["message"]) != 1 or question.count(loss["message"]) != 1] == []
    assert cli(f"apply -f - {PRUNE} --dry-run --yes", DESTRUCTIVE) == shown
    assert ("--yes" in question, served.writes) == (True, writes)

    assert cli.run(f"apply -f - {PRUNE} --yes", DESTRUCTIVE).stderr.count("these losses") == 1
    served.run(180)
    assert cli.phases() == {"off": "Disabled", "job": "Disabled", "old": "Ready"}


def test_a_viewer_sees_the_same_losses(cli, served, wire):
    cli("apply -f -", LIVE)
    as_editor = cli.json(f"diff -f - {PRUNE}", DESTRUCTIVE)
    restrict(served, wire)
    assert cli.json(f"diff -f - {PRUNE}", DESTRUCTIVE) == as_editor


def test_a_binding_that_is_made_after_the_question_stops_a_time_to_live(cli, served, wire):
    cli("apply -f -", instance("db"))
    body = {"spec": {"instance": "db"}}
    meanwhile(served, wire, "PUT", "/db", lambda stage: stage.ok("PUT", "/namespaces/default/bindings/late", body))
    report = cli.fails("apply -f - --yes", instance("db", more=TTL))
    assert ("LossesChanged" in report, "binding default/late" in report) == (True, True)
    served.run(180)
    assert cli.phases() == {"db": "Ready", "late": "Ready"}


def test_its_own_earlier_requests_do_not_stop_an_apply(cli):
    cli("apply -f -", instance("db") + binding("app", "db"))
    cli("apply -f - --yes", instance("db", more=TTL) + binding("app", "db", more=OFF) + binding("new", "db"))
    assert cli.phases() == {"db": "Ready", "app": "Disabled", "new": "Ready"}


def test_a_loss_is_asked_about_even_where_the_rest_of_the_edit_waits_for_a_policy(cli):
    cli("apply -f -", policy("{allowedPlans: [db/small]}") + instance("db"))
    wanted = policy("{}") + instance("db", plan="large", more=", ttlSeconds: 3600")
    assert "default/db: all its data is destroyed at" in cli.fails("apply -f -", wanted)
    cli("apply -f - --yes", wanted)
    assert cli.json("get db")["status"]["plan"] == "large"


def test_an_instance_is_not_disabled_past_a_binding_that_the_manifests_leave_enabled(cli):
    cli("apply -f -", instance("db") + binding("app", "db") + binding("other", "db"))
    assert "Nothing was sent" in cli.fails(
        "apply -f - --yes", instance("db", more=OFF) + binding("app", "db", more=OFF)
    )
    assert set(cli.phases().values()) == {"Ready"}


def test_ttl_makes_a_preview_of_ordinary_manifests(cli, served):
    text = (instance("db") + binding("app", "db")).replace(" namespace: default,", "")
    assert "pr-1/db: all its data is destroyed at" in cli.run("apply -f - -n pr-1 --ttl 1h", text).stderr
    assert "2 unchanged" in cli("diff -f - -n pr-1 --ttl 1h", text)
    served.run(3700)
    assert cli.broker.things == {}


def test_ttl_asks_before_it_ends_what_exists(cli):
    cli("apply -f -", instance("db"))
    assert "--yes" in cli.fails("apply -f - --ttl 1h", instance("db"))


def test_a_field_that_a_manifest_drops_is_removed(cli):
    cli("broker update main --shareable db")
    cli("apply -f -", instance("db", more=f"{TTL}, sharedWith: [lab]"))
    every_older_field = ", broker: main, parameters: {}, parametersFrom: [], disabled: false, deletionProtection: false"
    cli("apply -f -", instance("db", more=every_older_field))
    document = cli.json("get db")
    assert (document["spec"]["sharedWith"], document["status"]["deleteAt"]) == ([], None)


@pytest.mark.parametrize("as_viewer", [False, True])
@pytest.mark.parametrize(
    ("quota", "live", "why"),
    [
        ("{maxInstances: 2}", "", "would have 3 instances, and its policy allows 2 (maxInstances)"),
        ("{maxInstancesByPlan: {db/large: 2}}", "", "would have 3 instances of db/large"),
        ("{maxInstancesByPlan: {db/large: 2}}", "abc", "would have 3 instances of db/large"),
        ("{maxInstancesByPlan: {db/large: 2}}", "a", "would have 3 instances of db/large"),
    ],
)
def test_three_under_a_quota_of_two_are_refused_first(cli, served, wire, quota, live, why, as_viewer):
    cli("apply -f -", policy(quota) + "".join(map(instance, live)))
    two, three = ("".join(instance(name, plan="large") for name in names) for names in ("ab", "abc"))
    writes = served.writes
    if as_viewer:
        restrict(served, wire)
    cli("diff -f -", two)
    for command in ("diff",) if as_viewer else ("diff", "apply"):
        assert f"<stdin>:9: instance default/c: namespace default {why}" in cli.fails(f"{command} -f -", three)
    assert served.writes == writes


def test_a_change_of_plan_within_one_quota_needs_no_room(cli):
    cli("apply -f -", policy("{maxInstancesByPlan: {db: 2}}") + instance("a") + instance("b"))
    cli("apply -f -", instance("a", plan="large") + instance("b", plan="large"))


@pytest.mark.parametrize(
    "tighter", ["{maxInstances: 1}", "{maxInstancesByPlan: {'*/small': 1}}", "{allowedPlans: [queue]}"]
)
def test_the_policy_in_the_manifests_is_the_one_that_counts(cli, served, tighter):
    cli("apply -f -", policy("{maxInstances: 2}") + instance("a"))
    writes = served.writes
    assert "Nothing was sent" in cli.fails("apply -f -", policy(tighter) + instance("a") + instance("b"))
    assert served.writes == writes
    cli("apply -f -", policy("{maxInstances: 4}") + "".join(map(instance, "abcd")))


@pytest.mark.parametrize(
    ("wanted", "why"),
    [
        (instance("new", plan="smal"), "did you mean small"),
        (instance("db", plan="smal"), "did you mean small"),
        (instance("new").replace("offering: db", "offering: dbs"), "did you mean db"),
        (instance("new", more=", parameters: {size: 999}"), "spec.parameters.size"),
        (instance("db").replace("offering: db, plan: small", "offering: queue"), "immutable"),
        (binding("app", "bd"), "has no instance bd"),
        (binding("app", "db", more=", parameters: {readOnly: 7}"), "spec.parameters.readOnly"),
        (
            instance("db", "repo: shop, new: label") + binding("app", "db", more=", parameters: {readOnly: 7}"),
            "readOnly",
        ),
    ],
)
def test_a_viewers_diff_finds_what_an_editors_does(cli, served, wire, wanted, why):
    cli("apply -f -", instance("db"))
    as_editor = cli.fails("diff -f -", wanted)
    restrict(served, wire)
    assert (cli.fails("diff -f -", wanted), why in as_editor) == (as_editor, True)


def test_a_binding_to_a_new_instance_of_an_unbindable_plan_is_refused_first(cli):
    cli.broker.services[0]["plans"][0]["bindable"] = False
    cli("broker sync main")
    assert "db/small is not bindable" in cli.fails("apply -f -", instance("db") + binding("app", "db"))
    assert cli.phases() == {}


def test_parameters_too_large_for_a_url_leave_the_rest_checked(cli, served, wire):
    cli("apply -f -", instance("db"))
    large = f", parameters: {{version: {'é' * 2000}}}"
    restrict(served, wire)
    [db, new] = cli.json("diff -f -", instance("db", more=large + TTL) + instance("new", more=large))["items"]
    assert (db["checked"], new["checked"], [loss["name"] for loss in db["losses"]]) == (False, False, ["db"])
    assert "did you mean small" in cli.fails("diff -f -", instance("new", plan="smal", more=large))
    assert max(len(request.target) for request in wire.requests) < 7000


def test_what_was_not_compared_is_not_reported_as_unchanged(cli, served, wire):
    cli("apply -f -", instance("db"))
    restrict(served, wire)
    foreign = instance("db", namespace="far")
    assert "1 unchanged, 1 not compared" in cli.fails("diff -f - --exit-code", instance("db") + foreign)
    assert "nothing was compared" in cli.fails("diff -f -", foreign)


@pytest.mark.parametrize("good_requests", [0, 2, 4, 6])
def test_credentials_that_expire_at_any_point_fail_a_diff(cli, served, wire, good_requests):
    cli("apply -f -", instance("old"))
    left = iter(range(good_requests))
    wire.answers = [lambda request: REFUSALS["expired"].answer if next(left, None) is None else served.answer(request)]
    report = cli.fails(f"diff -f - {PRUNE}", policy("{}") + instance("db", more=", parameters: {size: 5}"))
    assert ("expired" in report, "to update" in report) == (True, False)


def test_an_unchanged_apply_fails_while_a_former_guest_keeps_its_credentials(cli, served):
    cli("broker update main --shareable db")
    guest = {"kind": "Binding", "metadata": {"name": "app", "namespace": "lab"}}
    guest["spec"] = {"instance": "db", "instanceNamespace": "default"}
    cli("apply -f -", instance("db", more=", sharedWith: [lab]") + json.dumps(guest).replace('"', ""))
    cli.broker.script("unbind", Reply(403))
    for options in ("--cascade --yes", ""):
        assert "may still work" in cli.fails(f"apply -f - {options}", instance("db"))
    cli("apply -f - --cascade --yes", instance("db"))
    assert len(cli.broker.things) == 1


def test_consent_to_lose_a_guests_binding_to_one_instance_does_not_cover_another(cli, client, served, wire):
    cli("broker update main --shareable db")
    cli("apply -f -", "".join(instance(name, more=", sharedWith: [lab]") for name in ("one", "two")))
    client.binding("lab", "named").put({"instance": "one", "instanceNamespace": "default"})
    served.run(5)
    body = {"spec": {"instance": "two", "instanceNamespace": "default"}}
    meanwhile(served, wire, "PUT", "/one", lambda stage: stage.ok("PUT", "/namespaces/lab/bindings/late", body))
    report = cli.fails("apply -f - --cascade --yes", instance("one") + instance("two"))
    assert ("LossesChanged" in report, "namespace lab to instance default/two" in report) == (True, True)
    served.run(60)
    assert client.binding("lab", "late").get().status.phase == "Ready"


def test_a_binding_that_is_made_while_a_recovery_window_is_ended_does_not_stop_an_apply(cli, served, wire):
    text = instance("db", more=", ttlSeconds: 86400")
    cli("apply -f -", text)
    cli("deprovision db --recovery-window 1h --yes")
    body = {"spec": {"instance": "db"}}
    meanwhile(served, wire, "PUT", "/db", lambda stage: stage.ok("PUT", "/namespaces/default/bindings/late", body))
    cli("apply -f -", text)
    assert cli.json("get instance db")["status"]["recoverableUntil"] is None


PROTECT, LIFT, HOUR = ", deletionProtection: true", ", deletionProtection: false", ", ttlSeconds: 3600"


@pytest.mark.parametrize(
    ("live", "wanted", "lifted"),
    [
        ("", TTL, LIFT),
        ("", TTL, LIFT + OFF),
        (HOUR, TTL, LIFT),
        (TTL, TTL, LIFT),
        (TTL, None, LIFT),
        (TTL + PROTECT, TTL + LIFT, LIFT),
    ],
)
def test_a_timer_that_only_the_changes_together_expose_is_in_the_one_question(cli, served, wire, live, wanted, lifted):
    cli(
        "apply -f -",
        instance("db", more=live) + binding("app", "db", more=PROTECT) + binding("job", "db", more=PROTECT),
    )
    text = "" if wanted is None else instance("db", more=wanted)
    text += binding("a-new-one", "db") + binding("app", "db", more=lifted) + binding("job", "db", more=lifted)
    writes = served.writes
    assert cli.fails("apply -f - --confirm", text).count("default/db: all its data is destroyed at") == 1
    restrict(served, wire)
    assert cli("diff -f -", text).count("default/db: all its data is destroyed at") == 1
    assert served.writes == writes

    wire.answers = [served.answer]
    cli("apply -f - --confirm --yes", text)
    served.run(180)
    assert cli.broker.things == {}


@pytest.mark.parametrize(("live", "wanted", "other"), [(TTL, "", LIFT), ("", TTL, PROTECT), (TTL, TTL + PROTECT, LIFT)])
def test_lifting_protection_asks_nothing_if_no_timer_is_exposed(cli, served, live, wanted, other):
    job = binding("job", "db", more=other)
    cli("apply -f -", instance("db", more=live) + binding("app", "db", more=PROTECT) + job)
    cli("apply -f -", instance("db", more=wanted) + binding("app", "db", more=LIFT) + job)
    served.run(180)
    assert cli.phases() == {"db": "Ready", "app": "Ready", "job": "Ready"}


def test_a_binding_that_is_made_after_the_question_keeps_the_protection_on(cli, served, wire):
    cli("apply -f -", instance("db") + binding("app", "db", more=PROTECT))
    body = {"spec": {"instance": "db"}}
    meanwhile(served, wire, "PUT", "/db", lambda stage: stage.ok("PUT", "/namespaces/default/bindings/late", body))
    report = cli.fails("apply -f - --yes", instance("db", more=TTL) + binding("app", "db", more=LIFT))
    assert ("LossesChanged" in report, "binding default/late" in report) == (True, True)
    served.run(180)
    assert set(cli.phases().values()) == {"Ready"}


def guest(name, more=""):
    spec = f"{{instance: db, instanceNamespace: default{more}}}"
    return f"kind: Binding\nmetadata: {{name: {name}, namespace: lab}}\nspec: {spec}\n---\n"


@pytest.mark.parametrize("by_manifests", [True, False])
def test_an_instance_is_disabled_together_with_all_of_its_guests_bindings(cli, served, by_manifests):
    shared = ", sharedWith: [lab]"
    cli("broker update main --shareable db")
    cli("apply -f -", instance("db", more=shared) + binding("app", "db") + guest("one") + guest("two"))

    def disabling(*guests):
        own = instance("db", more=shared + OFF) + binding("app", "db", more=OFF)
        if by_manifests:
            return "apply -f - --yes", own + "".join(guest(name, OFF) for name in guests)
        return (f"disable default/instance/db {' '.join(f'lab/binding/{name}' for name in guests)} --cascade --yes",)

    writes = served.writes
    assert "has enabled bindings: those of namespace lab" in cli.fails(*disabling("one"))
    assert served.writes == writes
    cli(*disabling("one", "two"))
    assert cli.broker.things == {}


def test_a_diff_by_someone_who_may_read_only_bindings_says_that_timers_were_not_checked(cli, served, wire):
    cli("apply -f -", instance("db") + binding("app", "db", more=PROTECT))
    denied = 403, {"Message": "User is not authorized"}
    wire.answers = [lambda one: served.answer(one) if one.method == "GET" and "/bindings" in one.target else denied]
    report = cli.run("diff -f -", instance("db") + binding("app", "db", more=LIFT)).output
    assert ("instance default/db was not compared" in report, "exposes a timer" in report) == (True, True)
