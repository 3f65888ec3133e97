"""Moments of simulated histories, frozen: all that the platform had stored, and what then existed at the broker.

`python -m tests.simulation.snapshots > tests/core/formats/N.jsonl` makes the fixture of a new format version. That of
a released version is never made again: later releases must carry it to completion as it is.
"""

import json
import math
from dataclasses import asdict

from osb_platform.engine.messages import WorkerInput
from osb_platform.model.record import Broker
from osb_platform.model.resource import Binding, Instance, Resource
from osb_platform.store import formats
from osb_platform.store.records import CLASSES, key_of
from osb_platform.store.table import Item, ItemKey, Put
from osb_platform.store.upgrades import Upgrades
from tests.core.stage import Stage
from tests.simulation import history
from tests.support.broker import Drop, Job, Reply, Thing

HISTORIES = 1200


def items_of(snapshot):
    return [Item(ItemKey(pk, sk), body, stamp, attributes) for pk, sk, stamp, attributes, body in snapshot["items"]]


def records(items):
    """Each item that holds a record, with that record."""
    stored = (item for item in items if item.key.pk.partition("#")[0] in CLASSES)
    return [(item, formats.decode(CLASSES[key_of(item.key).kind], item)) for item in stored]


def states(items):
    return {state for _, record in records(items) for state in _states_of(record)}


def _states_of(record):
    """What is particular about a record's state, as a set of short descriptions."""
    kind = record.key.kind
    found = {f"{kind} phase {record.phase}"}
    if isinstance(record, Broker) and record.lease:
        found.add(f"{kind} lease")
    if isinstance(record, Resource):
        found |= {f"{kind} retiring {entry.cause}" for entry in record.retiring}
        found |= {f"{kind} intent {name}" for name, value in asdict(record.intents).items() if value}
        found |= {f"{kind} obstacle {record.obstacle}"} if record.obstacle else set()
        if op := record.operation:
            found.add(f"{kind} {type(op).__name__} step {type(op.step).__name__} effect {op.effect}")
        if record.deletion:
            found |= {
                f"{kind} deletion {flag}"
                for flag in ("interrupt", "cascade", "abandon", "cascaded")
                if getattr(record.deletion, flag)
            }
        if record.current:
            found |= {
                f"{kind} {flag}"
                for flag in ("refusal", "uncertain_delete_until", "uncertain_update")
                if getattr(record.current, flag)
            }
    if isinstance(record, Instance):
        timers = ("time_to_live", "recovery_window", "blocked_at", "unbound_by_cascade")
        found |= {f"{kind} {field}" for field in timers if getattr(record, field)}
    if isinstance(record, Binding):
        found |= {f"{kind} guest"} if record.is_guest else set()
        found |= {
            f"{kind} secret {record.secret.state}",
            *(f"{kind} {f}" for f in ("pending", "unpublished") if getattr(record.rotation, f)),
        }
    return found


def freeze(world):
    kept = [item for item in world.table.items() if not item.key.pk.startswith("History#")]
    events = [item for item in world.table.items() if item.key.pk.startswith("History#")][-1:]
    tokens = {item.attributes.get("wakeToken") for item in kept}
    broker, vault = world.broker, world.vault
    return {
        "time": world.clock.time,
        "items": [[*item.key, item.stamp, dict(item.attributes), item.body] for item in kept + events],
        "turns": [execution.input.to_json() for token, execution in world.executions.items() if token in tokens],
        "secrets": {
            name: [[version, secret.value] for version, secret in vault.versions(name).items()] for name in vault.names
        },
        "tags": {name: vault.tags(name) for name in vault.names},
        "services": [service for each in dict.fromkeys(world.hosts.values()) for service in each.services],
        "things": {external_id: asdict(thing) for external_id, thing in broker.things.items()},
        "jobs": {external_id: asdict(job) for external_id, job in broker.jobs.items()},
    }


def thaw(snapshot, world):
    world.clock.time = snapshot["time"]
    dispatching, world.table.on_write = world.table.on_write, lambda _: None
    world.table.write_many([Put(item) for item in items_of(snapshot)])
    world.table.on_write = dispatching
    for name, versions in snapshot["secrets"].items():
        for version, value in versions:
            world.vault.put(name, version, value, snapshot.get("tags", {}).get(name))
    broker = world.broker
    broker.services = snapshot["services"]
    broker.things = {external_id: Thing(**fields) for external_id, fields in snapshot["things"].items()}
    broker.jobs = {external_id: Job(**fields) for external_id, fields in snapshot["jobs"].items()}
    world.invoke_sweeper(lambda sweeper: sweeper.catch_up(Upgrades(world.table), math.inf))
    for turn in snapshot["turns"]:
        world.start(WorkerInput.from_json(turn))


def assert_opens_whole(stage, item):
    """What its owner wrote, and every id that it answers for, as the item's own text has them."""
    stored = json.loads(item.body)
    kind, namespace, name = stored["key"].values()
    view = stage.ok("GET", f"{f'/namespaces/{namespace}' if namespace else ''}/{kind.lower()}s/{name}")
    assert view.spec.model_dump(mode="json").items() >= stored["spec"].items()
    metadata, status = view.metadata, view.status
    assert (metadata.uid, metadata.generation, metadata.labels) == (
        stored["uid"],
        stored["generation"],
        stored["labels"],
    )
    if (stored.get("health"), stored["phase"]) == ("Down", "Ready"):  # the outage hides the catalog's note
        error = stored["last_error"]["message"] if stored.get("last_error") else stored["last_failure"]
        assert (status.phase, status.health, error in status.message) == ("Ready", "Down", True)
    elif (stored.get("health"), stored["phase"]) == ("Degraded", "Ready"):  # the last error follows that note
        assert (status.phase, status.message.startswith(stored["note"]["message"])) == ("Ready", True)
        assert stored["last_failure"] == status.last_error_reason
    else:
        assert (status.phase, status.message) == (stored["phase"], stored["note"]["message"])
    assert (metadata.deleted_at is None) == (stored["deletion"] is None)
    if kind != "Broker":
        assert status.retiring == [entry["address"]["id"] for entry in stored["retiring"]]
        assert not stored["current"] or status.external_id == stored["current"]["address"]["id"]
    if kind == "Binding":
        assert status.secret_arn == stored["secret_arn"]


def _outlast_the_workers_patience(watch):
    """A repeated bind needs a longer outage of Secrets Manager than a history is likely to have."""
    with Stage() as stage:
        stage.register()
        stage.offer(bindings_retrievable=False)
        stage.instance().create()
        watch(stage)
        ends = stage.clock.time + 600
        stage.outage = lambda call, _: call == "put" and stage.clock.time < ends
        stage.binding().create()
        stage.run(900)


def _cancel_an_uncertain_deletion(watch):
    """Few histories reach the check that follows."""
    with Stage() as stage:
        stage.register()
        orders = stage.instance().create()
        watch(stage)
        stage.broker.script("deprovision", Drop(), Reply(403))
        orders.delete()
        stage.until(lambda: orders.status.phase == "Failed")
        orders.post("cancel-deletion")
        stage.run(900)


def main():
    """The smallest snapshot of each state; then only as many as it takes to show them all."""
    smallest = {}

    def watch(world):
        def look(changes):
            if world.injected["vault"] or world.injected["broker's spec"]:  # which only a person could put right
                return
            size = sum(len(p) for pk, p in world.table.partitions.items() if not pk.startswith("History#"))
            new = states(new for _, new in changes if new)
            if better := [state for state in new if size < smallest.get(state, (size + 1,))[0]]:
                smallest.update(dict.fromkeys(better, (size, json.dumps(freeze(world)), states(world.table.items()))))

        world.observers.append(look)

    for seed in range(HISTORIES):
        history.run(seed, watch)
    _outlast_the_workers_patience(watch)
    _cancel_an_uncertain_deletion(watch)
    shown = set()
    for state, (_, text, found) in sorted(smallest.items(), key=lambda entry: (-len(entry[1][2]), entry[0])):
        if state not in shown:
            shown |= found
            print(text)


if __name__ == "__main__":
    main()
