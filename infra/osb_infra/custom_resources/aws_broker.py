"""The custom resources in the AWS broker's stack, in the order of a deployment."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import boto3
from botocore.exceptions import ClientError

from . import service_roles
from .api import ChangedMeanwhile, Refused
from .cloudformation import NEVER_CREATED, fail, log, succeed
from .instance_stacks import instance_stacks, refusals, some_of, template_of
from .registration import Registration
from .stack import IAM_DELAY_SECONDS, Stack

CHECK, PUBLICATION, REGISTRATION = "Custom::OsbOfferingCheck", "Custom::OsbOfferings", "Custom::OsbBrokerRegistration"
ROLE_CLEANUP = "Custom::OsbServiceRoleCleanup"
INDEX_FILE = "index.json"

Event = Mapping[str, Any]
T = TypeVar("T")


def _once_allowed(call: Callable[[], T]) -> T:
    """This function's policy comes with the same deployment, and IAM may take a minute to apply it."""
    give_up = time.monotonic() + IAM_DELAY_SECONDS
    while True:
        try:
            return call()
        except ClientError as error:
            if error.response.get("Error", {}).get("Code") != "AccessDenied" or time.monotonic() > give_up:
                raise
        time.sleep(3)


def _check(event: Event) -> str:
    """The service roles depend on this resource, so a refusal leaves them unchanged."""
    if event["RequestType"] != "Delete":
        cloudformation, properties = boto3.client("cloudformation"), event["ResourceProperties"]
        stacks = _once_allowed(partial(instance_stacks, cloudformation, properties["Prefix"]))
        deployed = event.get("OldResourceProperties", {}).get("Offerings", {})
        if reasons := refusals(properties["Offerings"], deployed, stacks, partial(template_of, cloudformation)):
            raise Refused("; ".join(reasons))
    return "check"


def _clean_up_role(event: Event) -> str:
    """A service role depends on this resource, which is therefore created before it and deleted after it is retained.

    A Create makes room for the role, if an earlier removal left one. The instances' stacks know only its name.
    """
    cloudformation, properties = boto3.client("cloudformation"), event["ResourceProperties"]
    role: str = properties["RoleName"]
    if event["RequestType"] == "Update" or event.get("PhysicalResourceId") == NEVER_CREATED:
        return role
    if _once_allowed(partial(service_roles.is_in_stack, cloudformation, event["StackId"], role)):
        return role
    if event["RequestType"] == "Delete":
        stacks = _once_allowed(partial(instance_stacks, cloudformation, properties["Prefix"]))
        if instances := [one.instance for one in stacks if one.offering == properties["Offering"]]:
            log(f"The role {role} is retained, because these instances need it: {some_of(instances)}")
            return role
    _once_allowed(partial(service_roles.delete, boto3.client("iam"), role))
    return role


def _publish(event: Event) -> str:
    """Each set of offerings has a folder of its own, which CloudFormation deletes once the function has the next.

    The physical id is the key of the folder's index.
    """
    s3, properties = boto3.client("s3"), event["ResourceProperties"]
    bucket, offerings = properties["Bucket"], properties["Offerings"]
    folder = hashlib.sha256(json.dumps([bucket, offerings], sort_keys=True).encode()).hexdigest()[:16]
    keys = [f"{folder}/offerings/{one['Name']}.json" for one in offerings]
    index_key = f"{folder}/{INDEX_FILE}"

    def delete() -> None:
        for key in (index_key, *keys):
            s3.delete_object(Bucket=bucket, Key=key)

    def write() -> None:
        for key, one in zip(keys, offerings, strict=True):
            template = s3.get_object(Bucket=one["AssetBucket"], Key=one["AssetKey"])["Body"].read()
            s3.put_object(Bucket=bucket, Key=key, Body=template)
        entries = [
            {"templateKey": key, "roleArn": one["RoleArn"], "settings": one["Settings"]}
            for key, one in zip(keys, offerings, strict=True)
        ]
        s3.put_object(Bucket=bucket, Key=index_key, Body=json.dumps({"offerings": entries}).encode())

    if event["RequestType"] == "Delete":
        _once_allowed(delete)
        return index_key
    try:
        _once_allowed(write)
    except ClientError:
        if event.get("PhysicalResourceId") != index_key:  # CloudFormation cannot delete a bucket with files in it.
            delete()
        raise
    return index_key


def _register(event: Event) -> str:
    """This resource depends on all the others, so CloudFormation keeps them if its deletion is refused."""
    properties = event["ResourceProperties"]
    if event["RequestType"] == "Delete" and event["PhysicalResourceId"] != NEVER_CREATED:
        stacks = _once_allowed(partial(instance_stacks, boto3.client("cloudformation"), properties["Prefix"]))
        if stacks:
            raise Refused(
                "the broker has instances, whose stacks cannot be changed or deleted without its service roles; "
                f"deprovision them first: {some_of(f'{one.instance} ({one.stack})' for one in stacks)}"
            )
    if "ApiUrl" in properties:
        registration = Registration(properties)
        try:
            registration.deregister() if event["RequestType"] == "Delete" else registration.register()
        except ChangedMeanwhile:
            raise Refused("someone else changed the broker's registration at the same time; try again") from None
    return "registration"


_RESOURCES = {CHECK: _check, ROLE_CLEANUP: _clean_up_role, PUBLICATION: _publish, REGISTRATION: _register}


def _blocks_a_rollback(event: Event) -> bool:
    """A rollback restores what was there before, which no rule forbids. A failure would leave the stack stuck."""
    try:
        return event["ResourceType"] != PUBLICATION and Stack(event["StackId"]).is_rolling_back()
    except ClientError:
        return False


def handler(event: Event, _context: object) -> None:
    try:
        physical_id = _RESOURCES[event["ResourceType"]](event)
    except Exception as error:  # Left unanswered, CloudFormation would wait for its timeout and name no cause.
        reason = str(error) if isinstance(error, Refused | ClientError) else repr(error)
        log(f"Failed: {reason}")
        if event["RequestType"] != "Create" and _blocks_a_rollback(event):
            succeed(event, event["PhysicalResourceId"])
        else:
            fail(event, reason)
    else:
        succeed(event, event["PhysicalResourceId"] if event["RequestType"] == "Delete" else physical_id)
