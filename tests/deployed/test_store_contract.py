"""The simulation's table and vault behave as DynamoDB and Secrets Manager do: the same tests pass on both."""

import uuid

import pytest
from botocore.exceptions import ClientError

from osb_platform.store.dynamo import DynamoTable
from osb_platform.store.table import (
    Check,
    ConflictError,
    Count,
    Delete,
    Expect,
    Item,
    ItemKey,
    Put,
    UnavailableError,
    items,
)
from osb_platform.store.vault import PolicyResult, SecretsManagerVault
from tests.simulation.memory import MemoryTable
from tests.simulation.secrets_manager import Secrets, SecretsManager


@pytest.fixture(params=["memory", "dynamodb"])
def table(request, platform):
    real = DynamoTable(platform.aws("dynamodb"), platform.outputs["TableName"])
    return MemoryTable() if request.param == "memory" else real


@pytest.fixture
def item(namespace):
    return lambda sk, stamp="", **attributes: Item(ItemKey(namespace, sk), f'{{"é": "{sk}"}}', stamp, attributes)


def loses(table, *writes):
    with pytest.raises(ConflictError) as conflict:
        table.commit(writes)
    return conflict.value.write


def test_an_item_reads_back_as_it_was_written(table, item):
    written = item("a", "1", format=1, colour="")
    assert table.get(written.key) is None
    table.commit([Put(written)])
    assert table.get(written.key) == written
    table.commit([Delete(written.key)])
    assert table.get(written.key) is None


def test_conditions(table, item):
    first, second = item("a", "1"), item("a", "2")
    assert loses(table, Put(first, "0")) == Put(first, "0")
    table.commit([Put(first, Expect.ABSENT)])
    for write in (Put(second, Expect.ABSENT), Put(second, "0"), Delete(first.key, "0"), Check(first.key, "0")):
        assert loses(table, write) == write
    table.commit([Put(second, "1")])
    table.commit([Delete(first.key, "2")])


def test_a_transaction_is_all_or_nothing(table, item):
    a, b, guard = item("a"), item("b"), item("guard", "1")
    assert loses(table, Put(a), Check(guard.key, "1"), Put(b)) == Check(guard.key, "1")
    assert table.get_many([a.key, b.key]) == []
    table.commit([Put(a), Check(guard.key, Expect.ABSENT), Put(b)])
    assert table.get_many([b.key, guard.key, a.key]) == [b, a]


def test_items_are_read_together(table, item):
    a, b, missing = item("a", "1"), item("b", "1", parts=1), item("missing")
    assert table.get_together([a.key, b.key]) == []
    table.commit([Put(a), Put(b)])
    assert table.get_together([b.key, missing.key, a.key]) == [b, a]


def test_a_count_keeps_what_it_was_stored_with(table, item):
    key = item("count").key
    table.commit([Count(key, 2, body='{"é": 1}', attributes={"format": 3})])
    table.commit([Count(key, -1)])
    assert table.get(key) == Item(key, '{"é": 1}', attributes={"format": 3, "tally": 1})


def test_counts(table, item):
    key = item("count").key
    assert loses(table, Count(key, 1, most=0))
    table.commit([Count(key, 0, most=0)])
    table.commit([Count(key, 1, most=2)])
    table.commit([Count(key, 1, most=2)])
    assert loses(table, Count(key, 1, most=2))
    assert loses(table, Count(key, 0, most=0))
    table.commit([Count(key, -2)])
    table.commit([Count(key, 0, most=0)])


def test_queries_and_batches(table, item, namespace):
    every = [item(f"{prefix}#{n:03}") for prefix in "ab" for n in range(60)]
    table.write_many([Put(each) for each in reversed(every)])
    assert list(items(table, namespace, batch=7)) == table.get_many([each.key for each in every]) == every
    page = table.query(namespace, prefix="a#", after="a#0505", limit=3)
    assert (page.items, page.more) == (every[51:54], True)
    assert not table.query(namespace, prefix="a#", after="a#057").more
    table.write_many([Delete(each.key) for each in every[1:]])
    assert table.query(namespace).items == every[:1]


def test_the_sparse_indexes(table, item, namespace):
    timed = [item(sk, dueShard=namespace, dueAt=at) for sk, at in (("a", 30), ("b", 9), ("c", 31))]
    listed = [item(sk, listKey=namespace, listSort=place) for sk, place in (("d", "z"), ("e", "x"), ("f", "y"))]
    table.write_many([Put(each) for each in timed + listed])
    assert [due.key.sk for due in table.due(namespace, 30, 10)] == ["b", "a"]
    assert [due.key.sk for due in table.due(namespace, 99, 10, *table.due(namespace, 99, 1))] == ["a", "c"]
    assert [key.sk for key in table.listing(namespace, after="", limit=2)] == ["e", "f"]
    assert [key.sk for key in table.listing(namespace, after="y", limit=2)] == ["d"]
    assert [key.sk for key in table.listing(namespace, after="z", limit=5, descending=True)] == ["f", "e"]
    (latest,) = table.due(namespace, 99, 1, descending=True)
    assert [due.key.sk for due in (latest, *table.due(namespace, 99, 5, latest, 10, descending=True))] == ["c", "a"]
    table.commit([Put(item("b"))])
    assert [due.key.sk for due in table.due(namespace, 99, 1)] == ["a"]


def test_a_write_recognises_itself_after_a_retry_by_the_sdk(platform, item):
    client = platform.aws("dynamodb")

    class Retrying:
        def put_item(self, **request):
            client.put_item(**request)
            with pytest.raises(ClientError) as second:
                client.put_item(**request)
            raise second.value

    DynamoTable(Retrying(), platform.outputs["TableName"]).commit([Put(item("a", "1"), Expect.ABSENT)])


@pytest.mark.parametrize("kind", ["memory", "secrets manager"])
def test_the_vault(platform, namespace, kind):
    secrets = Secrets()
    client = SecretsManager(secrets) if kind == "memory" else platform.aws("secretsmanager")
    vault = SecretsManagerVault(client, kms_key_arn=None, trusted_org_id=None)
    one, two = (str(uuid.uuid4()) for _ in range(2))
    tags = {"osb:binding": "app"}
    assert (vault.get(namespace), vault.tags(namespace)) == (None, None)
    arn = vault.put(namespace, one, "1", tags, likely_new=True)
    assert vault.put(namespace, one, "1", tags) == arn
    assert vault.get(namespace, two) is None
    assert vault.put(namespace, two, "2", tags, likely_new=True) == arn
    vault.tag(namespace, {"osb:uid": "1"})
    assert vault.tags(namespace) == tags | {"osb:uid": "1"}
    with pytest.raises(UnavailableError):
        vault.create(namespace, str(uuid.uuid4()), "3", tags)
    current, previous = vault.get(namespace), vault.get(namespace, one)
    assert (current.version, current.value, previous.value) == (two, "2", "1")
    for restoring in (lambda: vault.get(namespace, restore=True), lambda: vault.put(namespace, two, "2", tags)):
        secrets.schedule_deletion(namespace) if kind == "memory" else client.delete_secret(SecretId=namespace)
        assert vault.get(namespace) is None
        assert restoring()
        assert vault.get(namespace).value == "2"
    assert vault.set_readers(namespace, ["arn:aws:iam::444455556666:root"]) is PolicyResult.DONE
    for _ in range(2):
        vault.delete(namespace)
    assert vault.set_readers(namespace, []) is PolicyResult.NO_SECRET
    assert vault.get(namespace, restore=True) is None
