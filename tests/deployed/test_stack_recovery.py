"""The platform's state outlives its stack, and `osb dev`'s outlives its process."""

import json
import signal
from urllib.parse import urlsplit

import psutil
import pytest

from osb_cli.local.sample.server import SampleServer
from osb_cli.local.stack import LocalStack
from osb_infra.custom_resources.existing_table import stream_of
from tests.support.deployed import Platform
from tests.support.sample import count, operations_held
from tests.support.waiting import eventually

SLOW = {"offering": "kv", "plan": "small"}


@pytest.mark.slow
def test_a_provision_finishes_after_its_stack_is_destroyed_and_deployed_on_the_kept_table(
    platform, namespace, tmp_path
):
    def deploy(**options):
        LocalStack(tmp_path, platform.root, namespace, {"secretPrefix": namespace, **options}).deploy()
        return Platform(platform.endpoint_file, namespace)

    first = deploy()
    with SampleServer(tmp_path / "sample") as sample:
        sample.register(first.endpoint)
        with operations_held() as polled:
            first.client.instance("shop", "db").put(SLOW)
            assert polled.wait(60)
            external_id = first.client.instance("shop", "db").get().status.external_id
            destroyed = platform.cdk("destroy", "--app", tmp_path / "cdk.out", "--force")
            assert destroyed.returncode == 0, destroyed.stdout
            assert first.stack.outputs() == {}
            second = deploy(existingTableName=first.outputs["TableName"])

        def swept_to_ready():  # The schedule would do the same, once a minute.
            second.aws("lambda").invoke(FunctionName=second.functions["sweeper"], Payload=b"{}")
            return (found := second.client.instance("shop", "db").get()).settled and found

        ready = eventually(swept_to_ready, timeout=300, interval=1)
        assert (ready.status.phase, ready.status.external_id, count(sample, "stores")) == ("Ready", external_id, 1)
    platform.delete_stack(namespace)


def test_an_unsuitable_existing_table_is_refused_with_the_way_out(platform):
    table = platform.aws("dynamodb").describe_table(TableName=platform.outputs["TableName"])["Table"]
    assert stream_of(table) == table["LatestStreamArn"]
    with pytest.raises(ValueError, match=r"no stream.*aws dynamodb update-table"):
        stream_of({**table, "StreamSpecification": None})
    with pytest.raises(ValueError, match="lacks the index due on dueShard and dueAt"):
        stream_of({**table, "GlobalSecondaryIndexes": []})


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=lambda how: how.name)
def test_osb_dev_leaves_no_process_keeps_its_state_and_resumes_its_work(dev, platform, sample, namespace, how):
    client, endpoint = platform.client, json.loads(dev.endpoint_file.read_text())
    client.instance(namespace, "early").put({"offering": "kv", "plan": "instant"})
    client.binding(namespace, "access").put({"instance": "early"})
    client.binding(namespace, "access").wait(60)
    credentials = client.binding(namespace, "access").credentials()

    with operations_held() as polled:
        client.instance(namespace, "under-way").put(SLOW)
        assert polled.wait(60)
        children = dev.descendants()
        try:
            status = dev.stop(how)
            if how == signal.SIGINT:
                assert (status, dev.endpoint_file.exists()) == (0, False)
                assert all(map(has_ended, children))
            eventually(lambda: all(map(has_ended, children)))
        finally:
            dev.start(urlsplit(endpoint["awsEndpointUrl"]).port)
            dev.serving()

    assert "eploying" not in dev.output
    assert json.loads(dev.endpoint_file.read_text()) == endpoint
    assert client.binding(namespace, "access").credentials() == credentials
    client.instance(namespace, "late").put({"offering": "kv", "plan": "instant"})
    assert [client.instance(namespace, name).wait(60).status.phase for name in ("under-way", "late")] == ["Ready"] * 2
    assert count(sample, "stores") == 3
