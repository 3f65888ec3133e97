"""The custom resource behind `ServiceInstance` and `ServiceBinding`, and behind a namespace's provider.

The CDK's `Provider` would not do: at its timeout it runs no code, so a create that is given up could not be deleted.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import boto3

from .api import Api, Document, Refused
from .cloudformation import fail, succeed
from .properties import checked_name, translated, with_types

STACK_LABEL = "cloudformation/stack"
REQUEST_LABEL = "cloudformation/request"
"""Which request created it. A repeat of that request knows its own work by this, and no other may claim it."""

_FIXED_IN_A_BINDING = ("instance", "instanceNamespace", "parameters", "parametersFrom", "stableSecretName")
_SET_ELSEWHERE = ("deletionProtection", "disabled", "sharedWith", "ttlSeconds")
"""Where a template does not mention these, a deployment keeps what `osb` has set."""
_LONGEST_URL = 2048
"""The whole answer to CloudFormation may have 4,096 bytes."""
_LAST_CALLS_MILLISECONDS = 240_000


@dataclass(frozen=True)
class Done:
    physical_id: str
    data: dict[str, str] | None = None


class Change:
    """One request from CloudFormation. `advance` reads the state afresh each time, so any invocation can continue."""

    def __init__(self, event: dict[str, Any], api: Api, namespace: str | None = None) -> None:
        """With `namespace`, this is that namespace's provider, and the properties are a template's own."""
        self._event, self._api = event, api
        properties, old = event["ResourceProperties"], event.get("OldResourceProperties")
        if namespace:
            properties, earlier, old = translated(event, properties, namespace), old, None
            with suppress(Refused):  # in a rollback, the old properties are those that were refused
                old = earlier and translated(event, earlier, namespace)
        self._properties, self._old_spec = properties, old["Spec"] if old else "{}"
        self._kind, self._namespace = properties["Kind"], properties["Namespace"]
        self._spec = json.loads(properties["Spec"])
        if properties.get("Untyped"):
            self._spec = with_types(self._spec, self._kind, self._namespace, api)
        self.timeout = int(properties["TimeoutSeconds"])
        suffix = hashlib.sha256(event["RequestId"].encode()).hexdigest()[:8]
        self._new_name = checked_name("Name", properties.get("Name") or f"{properties['NamePrefix']}-{suffix}")
        self.waiting_for = "the platform"

    def advance(self) -> Done | None:
        """None while there is more to wait for."""
        if self._event["RequestType"] == "Create":
            return self._create()
        physical_id = self._event["PhysicalResourceId"]
        if physical_id.count("/") != 2:  # A create that failed, or one that CloudFormation never heard back from.
            return Done(physical_id) if self._event["RequestType"] == "Delete" else self._create()
        _, name, uid = physical_id.split("/")
        found = self._get(checked_name("PhysicalResourceId", name))
        # Another uid means that ours is gone, and that someone else has taken the name.
        ours = found if found and found["metadata"]["uid"] == uid else None
        if self._event["RequestType"] == "Delete":
            return self._delete(ours) if ours and not self._retains() else Done(physical_id)
        if ours is None and self._rolling_back():  # Failing again would leave the stack unable to take any change.
            return Done(physical_id, {"Name": name, "SecretArn": "", "DashboardUrl": ""})
        if ours is None:
            raise Refused(
                f"{self._title(name)} was deleted outside CloudFormation, or imported anew. Give it a new logical "
                "id to make another, or use ServiceInstance.from_name for an instance that was imported"
            )
        return self._update(ours)

    def undo(self) -> None:
        """Deletes what this request created. The platform carries that through, however long the broker takes."""
        found = self._get(self._new_name) if self._event["RequestType"] != "Delete" else None
        if found and self._created_here(found):
            self._unprotect(found)
            self._api.call("DELETE", self._path(self._new_name))

    def _unprotect(self, found: Document) -> None:
        """For what the deployment that is being undone has made: protection that it set must not leave an orphan."""
        if self._spec.get("deletionProtection") and not found["metadata"]["deletedAt"]:
            metadata = {"uid": found["metadata"]["uid"], "labels": found["metadata"]["labels"]}
            spec = {**found["spec"], "deletionProtection": False}
            self._api.call("PUT", self._path(found["metadata"]["name"]), {"metadata": metadata, "spec": spec})

    def _create(self) -> Done | None:
        found = self._get(self._new_name)
        if found is None:
            found = self._put(self._new_name, None)
        elif found["metadata"]["deletedAt"] and not self._created_here(found):
            self._note(found)  # An earlier deployment's rollback still holds the name.
            return None
        elif not self._created_here(found):
            raise Refused(f"{self._title(self._new_name)} already exists; choose another name, or leave the name out")
        return self._outcome(found)

    def _update(self, found: Document) -> Done | None:
        name = found["metadata"]["name"]
        changed = self._immutable_changes(found)
        wanted_name = self._properties.get("Name")
        if changed and wanted_name == name:
            raise Refused(
                f"changing {' and '.join(changed)} replaces {self._title(name)}, and the new one needs another name; "
                "change the name too, or leave it out"
            )
        if changed or wanted_name not in (None, name):
            return self._create()
        if "Stored" not in self._event:
            found = self._put(name, found)
            self._event["Stored"] = True
        unchanged = self._old_spec == self._properties["Spec"]
        return self._done(found) if unchanged else self._outcome(found)

    def _immutable_changes(self, found: Document) -> list[str]:
        """Judged against the resource and not the old properties: those describe the failed attempt in a rollback."""
        old, new = found["spec"], self._spec
        if self._kind == "binding":
            return [field for field in _FIXED_IN_A_BINDING if (old.get(field) or None) != (new.get(field) or None)]
        # A replacement is empty, so another way of naming the same broker or offering must not cause one.
        if new.get("broker") not in (None, found["status"]["broker"]):
            return ["broker"]
        if new.get("offering") not in (None, old["offering"]):
            trial = f"{self._path(found['metadata']['name'])}?dryRun=true"
            try:
                self._api.call("PUT", trial, {"spec": {**old, "offering": new["offering"]}})
            except Refused as refusal:
                # The first release gives no code. Its 422 can only be about the offering, since nothing else differs.
                if refusal.status != 422 or refusal.code not in ("ImmutableField", None):
                    raise
                return ["offering"]
        return []

    def _retains(self) -> bool:
        """As the constructs' default policy: what a deployment made is kept, unless that very deployment is undone."""
        return bool(self._properties.get("Retain")) and "Stored" not in self._event and not self._rolling_back()

    def _rolling_back(self) -> bool:
        """A rollback's request looks like any other update."""
        stacks = boto3.client("cloudformation").describe_stacks(StackName=self._event["StackId"])["Stacks"]
        status: str = stacks[0]["StackStatus"]
        return "ROLLBACK" in status and status.endswith("_IN_PROGRESS")

    def _delete(self, found: Document) -> Done | None:
        if "Stored" not in self._event:
            if self._spec.get("deletionProtection") and self._rolling_back():
                self._unprotect(found)
            self._api.call("DELETE", self._path(found["metadata"]["name"]))
            self._event["Stored"] = True
        elif _settled(found):
            raise Refused(self._note(found))
        self._note(found)
        return None

    def _outcome(self, found: Document) -> Done | None:
        words = self._note(found)
        if self._properties["Wait"] == "false":
            return self._done(found)
        if not _settled(found):
            return None
        if found["status"]["phase"] == "Failed":
            raise Refused(words)
        return self._done(found)

    def _done(self, found: Document) -> Done:
        name, uid = found["metadata"]["name"], found["metadata"]["uid"]
        url = found["status"].get("dashboardUrl") or ""
        data = {
            "Name": name,
            "SecretArn": found["status"].get("secretArn") or "",
            "DashboardUrl": url if len(url.encode()) <= _LONGEST_URL else "",
        }
        return Done(f"{self._namespace}/{name}/{uid}", data)

    def _put(self, name: str, found: Document | None) -> Document:
        labels = {**json.loads(self._properties["Labels"]), STACK_LABEL: self._event["StackId"].split("/")[1]}
        metadata: Document = {"labels": labels}
        spec = dict(self._spec)
        if found:
            labels[REQUEST_LABEL] = found["metadata"]["labels"].get(REQUEST_LABEL, "")
            metadata["uid"] = found["metadata"]["uid"]
            earlier = json.loads(self._old_spec)
            unmentioned = (field for field in _SET_ELSEWHERE if field not in spec and field not in earlier)
            spec |= {field: found["spec"][field] for field in unmentioned if field in found["spec"]}
        else:
            labels[REQUEST_LABEL] = self._event["RequestId"]
        try:
            stored = self._api.call("PUT", self._path(name), {"metadata": metadata, "spec": spec})
        except Refused as refusal:
            raise Refused(f"{self._title(name)}: {refusal}") from None
        assert stored is not None
        return stored

    def _get(self, name: str) -> Document | None:
        return self._api.call("GET", self._path(name))

    def _created_here(self, found: Document) -> bool:
        return bool(found["metadata"]["labels"].get(REQUEST_LABEL) == self._event["RequestId"])

    def _note(self, found: Document) -> str:
        status, title = found["status"], self._title(found["metadata"]["name"])
        self.waiting_for = f"{title} is {status['phase']} ({status['reason']}): {status['message']}"
        return self.waiting_for

    def _path(self, name: str) -> str:
        return f"/namespaces/{self._namespace}/{self._kind}s/{name}"

    def _title(self, name: str) -> str:
        return f"{self._kind} {self._namespace}/{name}"


def _settled(found: Document) -> bool:
    status = found["status"]
    current = status["observedGeneration"] == found["metadata"]["generation"]
    return bool(current and status["phase"] in ("Ready", "Failed", "Disabled"))


def handler(event: dict[str, Any], context: Any) -> None:
    change = None
    try:
        if namespace := os.environ.get("OSB_NAMESPACE"):
            change = Change(event, Api(os.environ["OSB_API_URL"], os.environ["OSB_REGION"]), namespace)
        else:
            properties = event["ResourceProperties"]
            change = Change(event, Api(properties["ApiUrl"], properties["Region"]))
        done = _wait(change, event, context)
    except Exception as error:  # Left unanswered, CloudFormation would wait for its timeout and name no cause.
        reason = str(error) if isinstance(error, Refused) else repr(error)
        try:
            if change:
                change.undo()
        except Exception as second:
            reason += f" (Anything that this created is left to delete with `osb`: {second})"
        fail(event, reason)
    else:
        if done:
            succeed(event, done.physical_id, done.data)


def _wait(change: Change, event: dict[str, Any], context: Any) -> Done | None:
    """None once another invocation has taken over. An hour takes six, far from Lambda's cut at sixteen."""
    started, limit = event.setdefault("StartedAt", time.time()), change.timeout
    while not (done := change.advance()):
        waited = time.time() - started
        if waited > limit:
            raise Refused(f"gave up after {limit} s: {change.waiting_for}")
        if context.get_remaining_time_in_millis() < _LAST_CALLS_MILLISECONDS:
            boto3.client("lambda").invoke(
                FunctionName=context.invoked_function_arn, InvocationType="Event", Payload=json.dumps(event)
            )
            return None
        time.sleep(min(max(waited / 10, 0.25), 10))
    return done
