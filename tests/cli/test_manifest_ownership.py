"""A manifest takes nothing from another repository or from a stack without `--take-over`."""

import pytest

from tests.cli.gitops import PRUNE, binding, instance, meanwhile

BLOG = "--prune -l repo=blog"
OWNER = {"stackId": "arn:aws:cloudformation:eu-west-1:111122223333:stack/Shop/1a2b", "logicalId": "Db"}
MARKS = {"owner": {"owner": OWNER}, "label": {"labels": {"cloudformation/stack": "Shop"}}}


@pytest.fixture(params=MARKS)
def give_to_stack(request, served):
    """By the record, or by the label alone, as the last release did."""
    body = {"metadata": MARKS[request.param]}
    return lambda path: served.direct(lambda stage: stage.ok("PATCH", f"/namespaces/default/{path}", body))


def test_a_second_repository_needs_take_over(cli):
    cli(f"apply -f - {PRUNE}", instance("db"))
    theirs = instance("db", "repo: blog") + instance("posts", "repo: blog")
    for command in ("diff -f -", "apply -f - --yes"):
        assert "<stdin>:1: instance default/db belongs to repo=shop" in cli.fails(f"{command} {BLOG}", theirs)
    assert "instance default/db has repo=shop, unlike its manifest" in cli.fails("delete -f -", theirs)
    assert cli.phases() == {"db": "Ready"}

    assert "takes instance default/db over from repo=shop" in cli.run(f"apply -f - {BLOG} --take-over", theirs).stderr
    assert cli.json("get db")["metadata"]["labels"] == {"repo": "blog"}
    assert "blog" in cli("events db")


def test_what_has_no_value_for_the_label_is_anyones(cli):
    cli("provision db --offering db --plan small")
    cli(f"apply -f - {PRUNE}", instance("db"))
    assert cli.json("get db")["metadata"]["labels"] == {"repo": "shop"}


def test_what_another_repository_labels_meanwhile_is_not_overwritten(cli, served, wire):
    cli("provision db --offering db --plan small")
    body = {"metadata": {"labels": {"repo": "blog"}}}
    meanwhile(served, wire, "PUT", "/new", lambda stage: stage.ok("PATCH", "/namespaces/default/instances/db", body))
    assert "someone else changed instance default/db" in cli.fails(
        f"apply -f - {PRUNE}", instance("new") + instance("db")
    )
    assert cli.json("get db")["metadata"]["labels"] == {"repo": "blog"}


def test_a_stacks_instance_needs_take_over(cli, give_to_stack):
    cli("apply -f -", instance("db", ""))
    give_to_stack("instances/db")
    exported = cli("get db -o yaml")
    for text in (instance("db", ""), instance("db", more=", parameters: {size: 5}"), exported):
        for command in ("diff -f -", "apply -f - --yes", "delete -f - --yes"):
            assert "instance default/db belongs to the stack Shop" in cli.fails(command, text)
    assert cli.broker.mutations == ["provision"]

    cli("apply -f - --take-over", exported)
    metadata = cli.json("get db")["metadata"]
    assert (metadata.get("owner"), metadata["labels"]) == (None, {})
    assert "unchanged" in cli("apply -f -", exported)


def test_a_prune_never_takes_what_a_stack_owns(cli, give_to_stack):
    cli("apply -f -", instance("kept") + instance("db") + instance("shared") + binding("app", "shared", ""))
    give_to_stack("instances/db")
    give_to_stack("bindings/app")
    command = f"apply -f - {PRUNE} --cascade --take-over --yes --recovery-window 0"
    assert "binding default/app belongs to the stack Shop" in cli.fails(command, instance("kept"))
    report = cli.run(command, instance("kept") + instance("shared")).stderr
    assert "instance default/db is not pruned, because it belongs to the stack Shop" in report
    assert len(cli.phases()) == 4


def test_what_a_stack_has_retained_is_free(cli):
    cli("provision db --offering db --plan small -l cloudformation/stack=Shop -l cloudformation/retained=true")
    cli("apply -f -", instance("db"))
    assert cli.json("get db")["metadata"]["labels"] == {"repo": "shop"}


@pytest.mark.parametrize(("labels", "options"), [("repo: blog", ""), ("", ""), ("app: blog", "--prune -l app=blog")])
def test_the_label_repo_is_guarded_even_if_the_command_does_not_name_it(cli, labels, options):
    cli(f"apply -f - {PRUNE}", instance("db"))
    assert "unchanged" in cli("apply -f -", instance("db"))
    for command in ("diff -f -", "apply -f - --yes"):
        assert "instance default/db belongs to repo=shop" in cli.fails(f"{command} {options}", instance("db", labels))
    assert cli.json("get db")["metadata"]["labels"] == {"repo": "shop"}
    assert "over from repo=shop" in cli.run(f"apply -f - {options} --take-over", instance("db", labels)).stderr


def test_any_other_label_that_a_manifest_replaces_or_drops_is_named(cli):
    cli("apply -f - --prune -l app=shop", instance("db", "app: shop, team: a, tier: gold"))
    for command in ("diff", "apply"):
        report = cli.run(f"{command} -f -", instance("db", "app: blog, tier: gold, new: one")).stderr
        assert "instance default/db loses app=shop, team=a; a prune by such a label no longer sees it" in report
