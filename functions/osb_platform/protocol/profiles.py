"""The context and the originating identity, as the spec's profiles have them for each platform."""

import uuid

from osb_platform.model.external import OsbContext
from osb_platform.model.names import Key, Kind
from osb_platform.model.record import Caller
from osb_platform.model.specs import BrokerSpec, JsonObject
from osb_platform.support.frozen import Frozen


class Deployment(Frozen, kw_only=True):
    account: str
    region: str
    paused: bool = False


def guid(*path: str) -> str:
    """Return a GUID that is the same for the same path, in every deployment and release."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "osb-platform:" + "/".join(path)))


def origin(key: Key, broker: BrokerSpec, deployment: Deployment) -> OsbContext:
    """Return the context in the broker's platform profile.

    The broker's own `context` adds fields, and replaces none.
    """
    account, region, namespace = deployment.account, deployment.region, key.namespace
    organization, space = guid(account), guid(account, region, namespace)
    profiles = {
        "aws": {"account": account, "region": region, "namespace": namespace},
        "kubernetes": {"namespace": namespace, "clusterid": guid(account, region)},
        "cloudfoundry": {
            "organization_guid": organization,
            "organization_name": account,
            "space_guid": space,
            "space_name": namespace,
        },
    }
    context = {**broker.context, "platform": broker.platform, **profiles[broker.platform]}
    if key.kind is Kind.INSTANCE:
        context["instance_name"] = key.name
    return OsbContext(context=context, organization_guid=organization, space_guid=space)


def identity(caller: Caller, platform: str) -> JsonObject:
    """The value of `X-Broker-API-Originating-Identity`, in the platform's profile."""
    if platform == "kubernetes":
        return {"username": caller.arn, "uid": caller.user_id, "groups": [], "extra": {}}
    if platform == "cloudfoundry":
        return {"user_id": caller.user_id or caller.arn, "user_name": caller.arn}
    return {"arn": caller.arn, "user_id": caller.user_id, "account": caller.account}
