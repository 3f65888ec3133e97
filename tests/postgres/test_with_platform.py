"""The platform's features, with databases on a real server."""

import itertools
import json
import socket

import pytest
from pg8000.exceptions import DatabaseError, InterfaceError

from osb_aws_broker.offering import METADATA_KEY
from osb_aws_broker.postgres import authorities
from osb_aws_broker.postgres.session import Session
from osb_infra.offerings import compile_shipped
from tests.core.stage import DAY, Handle
from tests.postgres.marketplace import PostgresBroker, PostgresStage
from tests.support.aws_broker import NAMES, Instance
from tests.support.memory_aws.account import Died
from tests.support.postgres import ADMINISTRATOR, PASSWORD, log_in, run_as

NETWORK = {"subnetIds": "subnet-1,subnet-2", "securityGroupIds": "sg-1"}


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture
def stage(cluster):
    before = cluster.catalog()
    with PostgresStage(cluster.server()) as stage:
        yield stage
    assert cluster.catalog() == before


def test_rotation_sharing_and_daily_checks(stage):
    orders = stage.database(sharedWith=["blog"])
    app = stage.binding().create()
    guest = Handle(stage, "bindings/report", {"instance": "orders", "instanceNamespace": "shop"}, "blog").create()
    old, reader = app.secret, guest.secret
    run_as(old, "CREATE TABLE orders AS SELECT 1")
    with log_in(old) as connection:
        connection.run("BEGIN; INSERT INTO orders VALUES (2)")
        stage.settle(app.post("rotate?overlapSeconds=0"))
        with pytest.raises((InterfaceError, OSError)):
            connection.run("COMMIT")
    run_as(app.secret, "ALTER TABLE orders ADD note text")
    assert run_as(reader, "SELECT * FROM orders") == [[1, None]]

    stage.settle(orders.edit(parameters={"guestAccess": []}))
    assert (orders.status.phase, orders.status.usable) == ("Failed", True)
    assert "a binding in the namespace of a guest" in orders.status.message
    stage.settle(orders.edit(parameters={"guestAccess": ["write", "read"]}))
    stage.run(1.1 * DAY)
    assert {"get", "get binding"} <= {job["action"] for job in stage.aws_broker.jobs}
    for each in (orders, app, guest):
        assert (each.ready, each.status.drift, list(each.status.warnings)) == (True, None, [])

    stage.settle(orders.edit("?confirm=true&cascade=true", sharedWith=[]))
    stage.run(60)
    with pytest.raises(DatabaseError):
        run_as(reader, "SELECT 1")
    assert stage.settle(orders.delete("?cascade=true")).gone


def test_a_server_that_is_down_holds_up_nothing_else(cluster, stage, closed_port):
    stage.aws_broker.add(cluster.server("other"))
    stage.deploy(compile_shipped("queue").template)
    there = stage.database("there", "other")
    app = stage.binding("app", "there").create()
    old = app.secret

    stage.aws_broker.add(cluster.server("other", port=closed_port))
    waiting = [stage.database(f"waiting-{number}", "other") for number in range(4)]
    app.delete()
    stage.run(120)
    for each in (*waiting, app):
        assert "The PostgreSQL server other is down" in each.status.message
    assert (stage.health, app.gone) == ("Healthy", False)
    orders, jobs = stage.database(), stage.instance("jobs", offering="queue", plan="standard").create()
    assert orders.ready
    assert stage.settle(jobs).ready
    assert (there.post("check").status.drift, there.status.usable) == (None, True)
    assert "The PostgreSQL server other is down" in there.status.check_error

    # A GET with no plan asks every server, and says "not found" only if all of them do.
    for instance_id, status in [(orders.id, 200), (there.id, 422), ("unknown", 422)]:
        assert stage.aws_broker.request("GET", f"/v2/service_instances/{instance_id}").status == status

    for each in waiting[1:]:
        each.delete()
    stage.aws_broker.add(cluster.server("other"))
    assert stage.settle(waiting[0]).ready
    assert stage.settle(app, lambda: False).gone
    with pytest.raises(DatabaseError):
        run_as(old, "SELECT 1")
    for each in (waiting[0], there, orders):
        each.delete()
    assert all(stage.settle(each, lambda: False).gone for each in (*waiting, there, orders))


def test_the_platform_cleans_up_after_a_function_that_died(stage, monkeypatch):
    query, changes = Session.query, itertools.count()

    def dying(session, sql, **parameters):
        rows = query(session, sql, **parameters)
        if ("CREATE DATABASE" in sql or "NOINHERIT" in sql) and next(changes) % 2 == 0:
            raise Died
        return rows

    monkeypatch.setattr(Session, "query", dying)
    orders = stage.settle(stage.database())
    run_as(stage.settle(stage.binding().create()).secret, "CREATE TABLE orders ()")
    assert [status for _, status, _ in stage.answers].count(500) == 2
    assert stage.settle(orders.delete("?cascade=true")).gone


def test_requests_that_the_catalog_does_not_allow(cluster):
    broker = PostgresBroker()
    assert broker.request("GET", "/v2/catalog").body == {"services": []}
    broker.add(cluster.server())
    orders, elsewhere = Instance(broker, "postgres", "main"), Instance(broker, "postgres", "removed")
    assert orders.put({"size": 1}).status == orders.put({"guestAccess": ["owner"]}).status == 400
    assert orders.bind(role="app").status == orders.bind(access="owner").status == 400
    assert elsewhere.put().status == elsewhere.delete().status == elsewhere.unbind().status == 400
    assert orders.put(maintenance_info={"version": "1.0.0"}).body["error"] == "MaintenanceInfoConflict"
    assert broker.jobs == []
    assert (orders.get().status, orders.bind().status, orders.patch({}).status) == (404, 404, 400)
    assert orders.delete().status == orders.unbind().status == 410


def test_a_dedicated_server_with_a_real_one_in_its_place(cluster, monkeypatch):
    before, broker = cluster.catalog(), PostgresBroker()
    broker.publish(compile_shipped("postgres-dedicated").template, settings=NETWORK)
    orders = Instance(broker, "postgres-dedicated", "small").create()
    key = f"{orders.stack.name}/login-key"
    broker.secrets.update({"rds!db-1": json.dumps({"username": ADMINISTRATOR, "password": PASSWORD}), key: "random"})
    outputs = {"Host": "127.0.0.1", "Port": str(cluster.port), "LoginKeySecretArn": key}

    def stand_in(secret="rds!db-1"):
        orders.stack.outputs = outputs | {"AdministratorSecretArn": f"arn:aws:secretsmanager:::secret:{secret}"}
        broker.secrets[orders.stack.outputs["AdministratorSecretArn"]] = broker.secrets["rds!db-1"]

    stand_in(f"{NAMES.prefix}/postgres/main/administrator")
    assert "not an instance's" in orders.bind().body["description"]
    stand_in()
    assert (orders.get_binding().status, orders.unbind().status) == (404, 410)

    # As for an RDS host name.
    monkeypatch.setattr("osb_aws_broker.postgres.dedicated.default_sslmode", lambda _: "verify-full")
    monkeypatch.setattr(authorities, "for_host", lambda _: cluster.ca_certificate)
    created, guest = orders.bind(), orders.bind("guest", "blog")
    writer = created.body["credentials"]
    assert (created.status, orders.bind().body) == (201, created.body)
    assert (writer["sslmode"], writer["caCertificate"]) == ("verify-full", cluster.ca_certificate)
    assert PASSWORD not in writer.values()
    assert orders.bind("greedy", "blog", access="write").status == 400
    run_as(writer, "CREATE TABLE orders AS SELECT 1")
    assert run_as(guest.body["credentials"], "SELECT * FROM orders") == [[1]]
    assert orders.patch({"guestAccess": []}).status == orders.patch({"backupDays": 1}).status == 422

    orders.update({"multiAz": True, "maxStorageGb": 500}, plan="large")
    server = orders.stack.resources["Server"]
    assert (server.properties["DBInstanceClass"], server.deletion_policy) == ("db.m6g.2xlarge", "Snapshot")
    assert broker.aws.cloudformation.destroyed == []
    stand_in()
    assert orders.get_binding().body["credentials"] == writer

    # Neither a stack that shows no outputs, nor a later version of another kind, passes for a login that is gone.
    broker.aws.cloudformation.set_status(orders.stack, "UPDATE_IN_PROGRESS")
    assert orders.unbind().body.get("error") == orders.get_binding().body.get("error") == "ConcurrencyError"
    broker.aws.cloudformation.set_status(orders.stack, "UPDATE_COMPLETE")
    template = compile_shipped("postgres-dedicated").template
    other_kind = template["Metadata"][METADATA_KEY] | {"kind": "iam", "version": "2.0.0", "digest": "second"}
    broker.publish(template | {"Metadata": {METADATA_KEY: other_kind}}, settings=NETWORK)
    assert orders.unbind().status == orders.unbind("guest").status == 200
    with pytest.raises(DatabaseError):
        run_as(writer, "SELECT 1")

    assert orders.finish(orders.delete()) in ("gone", {"state": "succeeded"})
    assert (orders.unbind().status, broker.aws.leftovers()) == (410, [])
    name = writer["database"]  # RDS would have deleted the whole server.
    cluster.sql(f"DROP DATABASE {name}")
    cluster.sql(f"DROP ROLE {name}_owner, {name}_write, {name}_read")
    assert cluster.catalog() == before
