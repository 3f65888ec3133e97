"""The table, on DynamoDB."""

import time
import uuid
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from osb_platform.store.aws import code, translated
from osb_platform.store.table import (
    READ_AT_ONCE,
    Batch,
    Check,
    ConflictError,
    Count,
    Delete,
    Due,
    Expect,
    Item,
    ItemKey,
    Put,
    UnavailableError,
    Write,
)

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Image = Mapping[str, Any]

_FIXED = ("pk", "sk", "body", "stamp", "writeId")
_BATCH_ROUNDS = 8


def plain(image: Image) -> dict[str, str | int]:
    """Convert an item's attributes from DynamoDB's JSON.

    Attributes of other types, as a person may add, are skipped.
    """
    texts: dict[str, str | int] = {name: value["S"] for name, value in image.items() if "S" in value}
    return texts | {name: int(float(value["N"])) for name, value in image.items() if "N" in value}


def _typed(attributes: Mapping[str, str | int]) -> dict[str, Any]:
    return {name: {"S": value} if isinstance(value, str) else {"N": str(value)} for name, value in attributes.items()}


def _key(key: ItemKey) -> dict[str, Any]:
    return _typed(key._asdict())


def _key_of(image: Image) -> ItemKey:
    return ItemKey(image["pk"]["S"], image["sk"]["S"])


def _item(image: Image) -> Item:
    values = plain(image)
    attributes = {name: value for name, value in values.items() if name not in _FIXED}
    return Item(_key_of(image), str(values.get("body", "")), str(values.get("stamp", "")), attributes)


def _image(item: Item, write_id: str) -> dict[str, Any]:
    return _typed(
        {**item.attributes, **item.key._asdict(), "body": item.body, "stamp": item.stamp, "writeId": write_id}
    )


def _condition(expect: str | Expect) -> dict[str, Any]:
    if isinstance(expect, str):
        return {"ConditionExpression": "stamp = :stamp", "ExpressionAttributeValues": _typed({":stamp": expect})}
    return {"ConditionExpression": "attribute_not_exists(pk)"} if expect is Expect.ABSENT else {}


def _counting(count: Count) -> dict[str, Any]:
    update: dict[str, Any] = {"Key": _key(count.key), "UpdateExpression": "ADD tally :delta"}
    values: dict[str, str | int] = {":delta": count.delta}
    if count.body:
        stored = {"body": count.body, **count.attributes}
        update["UpdateExpression"] += " SET " + ", ".join(f"#{name} = :{name}" for name in stored)
        update["ExpressionAttributeNames"] = {f"#{name}": name for name in stored}
        values |= {f":{name}": value for name, value in stored.items()}
    if count.most is not None:
        room = values[":room"] = count.most - count.delta
        update["ConditionExpression"] = "tally <= :room" + (" OR attribute_not_exists(tally)" if room >= 0 else "")
    return {**update, "ExpressionAttributeValues": _typed(values)}


class DynamoTable:
    def __init__(self, client: "DynamoDBClient", name: str) -> None:
        self._client = client
        self._name = name

    @translated("DynamoDB")
    def get(self, key: ItemKey) -> Item | None:
        image = self._client.get_item(TableName=self._name, Key=_key(key), ConsistentRead=True).get("Item")
        return _item(image) if image else None

    @translated("DynamoDB")
    def get_many(self, keys: Sequence[ItemKey]) -> list[Item]:
        found: dict[ItemKey, Item] = {}
        for start in range(0, len(keys), READ_AT_ONCE):
            batch = [_key(key) for key in keys[start : start + READ_AT_ONCE]]
            left: Any = {self._name: {"Keys": batch, "ConsistentRead": True}}
            rounds = 0
            while left:
                rounds = _pause(rounds)
                answer = self._client.batch_get_item(RequestItems=left)
                found |= {_key_of(image): _item(image) for image in answer["Responses"].get(self._name, [])}
                left = answer.get("UnprocessedKeys")
        return [found[key] for key in keys if key in found]

    @translated("DynamoDB")
    def get_together(self, keys: Sequence[ItemKey]) -> list[Item]:
        """Read items in one transaction, with retries.

        DynamoDB cancels the read while one of the items is being written, and the SDK does not retry that.
        """
        gets: Any = [{"Get": {"TableName": self._name, "Key": _key(key)}} for key in keys]
        rounds = 0
        while True:
            rounds = _pause(rounds)
            try:
                answers = self._client.transact_get_items(TransactItems=gets)["Responses"]
            except ClientError as error:
                if code(error) != "TransactionCanceledException":
                    raise
            else:
                return [_item(answer["Item"]) for answer in answers if answer.get("Item")]

    @translated("DynamoDB")
    def query(self, pk: str, *, prefix: str = "", after: str = "", limit: int = 1000) -> Batch:
        request: dict[str, Any] = {
            "KeyConditionExpression": "pk = :pk" + (" AND begins_with(sk, :prefix)" if prefix else ""),
            "ExpressionAttributeValues": _typed({":pk": pk, ":prefix": prefix} if prefix else {":pk": pk}),
        }
        if after:
            request["ExclusiveStartKey"] = _key(ItemKey(pk, after))
        answer = self._client.query(TableName=self._name, ConsistentRead=True, Limit=limit, **request)
        return Batch([_item(image) for image in answer["Items"]], more="LastEvaluatedKey" in answer)

    @translated("DynamoDB")
    def commit(self, writes: Sequence[Write]) -> None:
        write_id = str(uuid.uuid4())
        if len(writes) == 1 and isinstance(writes[0], Put):
            self._put(writes[0], write_id)
            return
        try:
            # The token lets the SDK's retry succeed if the transaction was already committed.
            parts = [self._part(write, write_id) for write in writes]
            self._client.transact_write_items(TransactItems=parts, ClientRequestToken=write_id)
        except ClientError as error:
            reasons: Any = error.response.get("CancellationReasons", [])
            codes = [reason.get("Code") for reason in reasons]
            if "ConditionalCheckFailed" in codes:
                raise ConflictError(writes[codes.index("ConditionalCheckFailed")]) from None
            if "TransactionConflict" in codes:
                raise ConflictError from None
            raise

    def _put(self, put: Put, write_id: str) -> None:
        try:
            self._client.put_item(
                TableName=self._name,
                Item=_image(put.item, write_id),
                ReturnValuesOnConditionCheckFailure="ALL_OLD",
                **_condition(put.expect),
            )
        except ClientError as error:
            if code(error) == "TransactionConflictException":
                raise ConflictError from None
            if code(error) != "ConditionalCheckFailedException":
                raise
            # If the SDK retries a write that already succeeded, the condition fails on the result of that same write.
            found: Any = error.response.get("Item", {})
            if found.get("writeId") != {"S": write_id}:
                raise ConflictError(put) from None

    def _part(self, write: Write, write_id: str) -> Any:
        match write:
            case Put(item, expect):
                verb, fields = "Put", {"Item": _image(item, write_id), **_condition(expect)}
            case Delete(key, expect):
                verb, fields = "Delete", {"Key": _key(key), **_condition(expect)}
            case Check(key, expect):
                verb, fields = "ConditionCheck", {"Key": _key(key), **_condition(expect)}
            case Count():
                verb, fields = "Update", _counting(write)
        return {verb: {"TableName": self._name, **fields}}

    @translated("DynamoDB")
    def write_many(self, writes: Sequence[Put | Delete]) -> None:
        for start in range(0, len(writes), 25):
            left: Any = {self._name: [_batched(write) for write in writes[start : start + 25]]}
            rounds = 0
            while left:
                rounds = _pause(rounds)
                left = self._client.batch_write_item(RequestItems=left).get("UnprocessedItems")

    def due(
        self, shard: str, now: int, limit: int, after: Due | None = None, since: int = 0, *, descending: bool = False
    ) -> list[Due]:
        start = (
            {"ExclusiveStartKey": _typed({**after.key._asdict(), "dueShard": shard, "dueAt": after.at})}
            if after
            else {}
        )
        values: dict[str, str | int] = {":shard": shard, ":since": since, ":now": now}
        condition = "dueShard = :shard AND dueAt BETWEEN :since AND :now"
        images = self._index("due", condition, values, limit, ScanIndexForward=not descending, **start)
        return [Due(int(float(image["dueAt"]["N"])), _key_of(image)) for image in images]

    def listing(self, group: str, *, after: str, limit: int, descending: bool = False) -> list[ItemKey]:
        values = {":group": group, ":after": after or " "}
        condition = f"listKey = :group AND listSort {'<' if descending else '>'} :after"
        return list(map(_key_of, self._index("listing", condition, values, limit, ScanIndexForward=not descending)))

    @translated("DynamoDB")
    def _index(
        self, index: str, condition: str, values: Mapping[str, str | int], limit: int, **more: Any
    ) -> Sequence[Image]:
        return self._client.query(
            TableName=self._name,
            IndexName=index,
            KeyConditionExpression=condition,
            ExpressionAttributeValues=_typed(values),
            Limit=limit,
            **more,
        )["Items"]


def _batched(write: Put | Delete) -> dict[str, Any]:
    if isinstance(write, Put):
        return {"PutRequest": {"Item": _image(write.item, "")}}
    return {"DeleteRequest": {"Key": _key(write.key)}}


def _pause(rounds: int) -> int:
    """Back off before asking again for what a batch left unprocessed, or for a read that was cancelled."""
    if rounds == _BATCH_ROUNDS:
        raise UnavailableError("DynamoDB keeps throttling or cancelling a request for several items")
    if rounds:
        time.sleep(0.025 * 2**rounds)
    return rounds + 1
