"""Rotation and transforms, on the deployed stack."""

import threading

from tests.support.broker import Reply
from tests.support.waiting import eventually


def test_a_reader_always_holds_credentials_that_work_at_one_arn(scene):
    broker = scene.broker
    scene.provision()
    app = scene.bind(rotation={"retire": "manual"})
    arn, stop, read = scene.settled(app)["secretArn"], threading.Event(), []

    def poll():
        while not stop.wait(0.02):
            credentials = scene.secret(arn)
            read.append((credentials["username"], broker.accepts(credentials)))

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        eventually(lambda: read)
        broker.slow("bind", seconds=0.2)
        scene.ok("POST", f"{app}/rotate")
        rotated = scene.settled(app)
        eventually(lambda: read[-1][0] != read[0][0])
        scene.ok("POST", f"{app}/retire")
        assert scene.settled(app)["previous"] == []
    finally:
        stop.set()
        reader.join()
    assert (rotated["secretArn"], len(rotated["previous"])) == (arn, 1)
    assert all(works for _, works in read)
    assert len(broker.things) == 2


def test_a_failing_successor_leaves_the_old_one_and_a_delete_in_the_overlap_leaves_nothing(scene):
    broker, orders, app = scene.broker, scene.provision(), scene.bind()
    before = scene.settled(app)
    broker.always("bind", Reply(400))
    scene.ok("POST", f"{app}/rotate")
    after = scene.settled(app)
    assert (after["reason"], after["externalId"]) == ("RotationFailed", before["externalId"])
    assert broker.accepts(scene.secret(after["secretArn"]))
    broker.heal()
    scene.ok("POST", f"{app}/retry")
    assert len(scene.settled(app)["previous"]) == 1
    scene.ok("DELETE", app)
    scene.gone(app)
    assert list(broker.things) == [scene.status(orders)["externalId"]]


def test_transforms_and_readers_rewrite_the_secret_with_no_new_bind(scene):
    scene.provision()
    app, secrets = scene.bind(), scene.platform.aws("secretsmanager")
    arn, reader = scene.settled(app)["secretArn"], "arn:aws:iam::444455556666:role/app"
    original = scene.secret(arn)
    transforms = [{"add": {"key": "HOST", "path": "primary.host"}}, {"remove": {"key": "password"}}]
    scene.ok("PATCH", app, {"spec": {"secretTransforms": transforms, "readers": [reader]}})
    assert scene.secret(scene.settled(app)["originalSecretArn"]) == original
    assert scene.secret(arn).keys() == {"username", "primary", "HOST"}
    assert reader in secrets.get_resource_policy(SecretId=arn)["ResourcePolicy"]
    scene.ok("PATCH", app, {"spec": {"secretTransforms": None, "readers": None}})
    scene.settled(app)
    assert (scene.secret(arn), scene.broker.mutations) == (original, ["provision", "bind"])
    assert not secrets.get_resource_policy(SecretId=arn).get("ResourcePolicy")


def test_a_secret_that_someone_deleted_comes_back(scene):
    scene.provision()
    app = scene.bind()
    arn = scene.settled(app)["secretArn"]
    for how in ({"RecoveryWindowInDays": 7}, {"ForceDeleteWithoutRecovery": True}):
        scene.platform.aws("secretsmanager").delete_secret(SecretId=arn, **how)
        scene.ok("POST", f"{app}/retry")
        assert scene.broker.accepts(scene.secret(scene.settled(app)["secretArn"]))
