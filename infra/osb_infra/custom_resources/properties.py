"""`Custom::OsbInstance` and `Custom::OsbBinding`, translated into the properties that the constructs write.

Whoever may invoke a namespace's provider can write the whole event. So the namespace and the API's address come from
the function's own settings, and nothing else from the event goes into a path unchecked.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode

from osb_platform.support.scalars import Ambiguous, Bare, Schema, typed

from .api import Api, Document, Refused

KINDS = {"Custom::OsbInstance": "instance", "Custom::OsbBinding": "binding"}
LONGEST_WAIT_SECONDS = 55 * 60
"""CloudFormation gives a custom resource an hour. The rest of it is for cleaning up and answering."""
NAME_PREFIX_LENGTH = 54

BOOLEANS = ("disabled", "deletionProtection", "stableSecretName", "flatten")
INTEGERS = ("ttlSeconds", "everySeconds", "overlapSeconds")
_OWN = ("ServiceToken", "ServiceTimeout", "Name", "Labels", "Deprovision", "Wait", "TimeoutSeconds", "Parameters")
_TIME_TO_ANSWER = 30


def translated(event: Mapping[str, Any], given: Mapping[str, Any], namespace: str) -> Document:
    """The parameters are still text. A Delete reads no more than it needs, so that a bad template can roll back."""
    is_delete = event["RequestType"] == "Delete"
    if (kind := KINDS.get(event["ResourceType"], "instance" if is_delete else None)) is None:
        raise Refused(f"the type must be {' or '.join(KINDS)}")
    stem = re.sub(r"[^a-z0-9]+", "-", event["LogicalResourceId"].lower())[:NAME_PREFIX_LENGTH].strip("-")
    retain = kind == "instance" and str(given.get("Deprovision")).lower() != "true"
    properties: Document = {"Kind": kind, "Namespace": namespace, "NamePrefix": stem or kind, "Retain": retain}
    if is_delete:
        protects = {"deletionProtection": True} if str(given.get("DeletionProtection")).lower() == "true" else {}
        properties |= {"Spec": json.dumps(protects), "TimeoutSeconds": LONGEST_WAIT_SECONDS}
        with suppress(Refused):
            properties["TimeoutSeconds"] = _timeout(given)
        return properties
    if "Namespace" in given:
        raise Refused(f"Namespace: is not a property; this ServiceToken serves {namespace} alone")
    if kind == "binding" and "Deprovision" in given:
        raise Refused("Deprovision: is for instances; a binding is revoked unless its DeletionPolicy is Retain")
    if kind == "binding" and not _boolean("Wait", given.get("Wait", "true")):
        raise Refused("Wait: may be false only for instances; a binding has no SecretArn until it is Ready")
    _boolean("Deprovision", given.get("Deprovision", "false"))
    spec = _fields({name: value for name, value in given.items() if name not in _OWN})
    return properties | {
        **({"Name": given["Name"]} if "Name" in given else {}),
        "Spec": json.dumps(spec | {"parameters": _parameters(given.get("Parameters", {}))}, sort_keys=True),
        "Labels": json.dumps(_object("Labels", given.get("Labels", {}))),
        "Untyped": not isinstance(given.get("Parameters"), str),
        "Wait": json.dumps(_boolean("Wait", given.get("Wait", "true"))),
        "TimeoutSeconds": _timeout(given),
    }


def _timeout(given: Mapping[str, Any]) -> int:
    """A create that CloudFormation gave up on first would be deleted by nobody."""
    allowed = _integer("ServiceTimeout", given.get("ServiceTimeout") or 3600)
    wanted = _integer("TimeoutSeconds", given.get("TimeoutSeconds", LONGEST_WAIT_SECONDS))
    return max(1, min(wanted, LONGEST_WAIT_SECONDS, allowed - _TIME_TO_ANSWER))


def _fields(value: Any, name: str = "") -> Any:
    if name in BOOLEANS:
        return _boolean(name[0].upper() + name[1:], value)
    if name in INTEGERS:
        return _integer(name[0].upper() + name[1:], value)
    if isinstance(value, list):
        return [_fields(each) for each in value]
    if isinstance(value, dict) and name != "value":  # that one is a transform's, and the user's own JSON
        lowered = {key[:1].lower() + key[1:]: each for key, each in value.items()}
        return {key: _fields(each, key) for key, each in lowered.items()}
    return value


def _boolean(name: str, value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise Refused(f"{name}: must be true or false, not {value!r}")
    return str(value).lower() == "true"


def _integer(name: str, value: object) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(value)):
        raise Refused(f"{name}: must be a whole number, not {value!r}")
    return int(str(value))


def _object(name: str, value: object) -> Document:
    if not isinstance(value, dict):
        raise Refused(f"{name}: must be a map of names to values")
    return value


def _parameters(value: object) -> Document:
    try:
        return _object("Parameters", json.loads(value) if isinstance(value, str) else value)
    except ValueError as error:
        raise Refused(f"Parameters: is text, and so must be JSON: {error}") from None


def with_types(spec: Document, kind: str, namespace: str, api: Api) -> Document:
    """CloudFormation has made text of every number and boolean. The plan's schema says which they were."""
    if not spec["parameters"]:
        return spec
    schemas = (_plan(spec, kind, namespace, api) or {}).get("schemas", {})
    schema = Schema.of(*(schemas.get(name) for name in (("bind",) if kind == "binding" else ("provision", "update"))))
    try:
        return spec | {"parameters": typed(_bare(spec["parameters"]), schema)}
    except Ambiguous as error:
        where = ".".join(map(str, error.path))
        raise Refused(f"Parameters.{where}: could be text or a number; give Parameters as JSON text") from None


def _bare(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _bare(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_bare(each) for each in value]
    return Bare(value) if isinstance(value, str) else value


def _plan(spec: Document, kind: str, namespace: str, api: Api) -> Document | None:
    """None where the API will have to say why there is none."""
    home = f"/namespaces/{namespace}"
    if kind == "binding" and spec.get("instanceNamespace", namespace) != namespace:
        shared = _listed(api, f"{home}/shared-instances")
        spec = next(
            (s for s in shared if (s["namespace"], s["name"]) == (spec["instanceNamespace"], spec.get("instance"))), {}
        )
    elif kind == "binding":
        found = api.call("GET", f"{home}/instances/{checked_name('Instance', spec.get('instance'))}")
        spec = {**found["spec"], "broker": found["status"]["broker"]} if found else {}
    if not isinstance(offering := spec.get("offering"), str):
        return None
    plans = list(_listed(api, f"{home}/plans", offering=offering))
    plans = plans or [plan for plan in _listed(api, f"{home}/plans") if plan["offeringId"] == offering]
    fitting = [
        plan
        for plan in plans
        if spec.get("plan") in (None, plan["name"], plan["id"]) and spec.get("broker") in (None, plan["broker"])
    ]
    return min(fitting, key=lambda plan: (plan["removed"], plan["brokerNamespace"] is None), default=None)


def _listed(api: Api, path: str, **query: str) -> Iterator[Document]:
    while page := api.call("GET", f"{path}?{urlencode({**query, 'limit': 500}, quote_via=quote)}"):
        yield from page["items"]
        if not page["next"]:
            return
        query["next"] = page["next"]


def checked_name(what: str, name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name)):
        raise Refused(f"{what}: {name!r} must be up to 63 lower-case letters, digits and inner hyphens")
    return name
