"""Cloud Foundry's `VCAP_SERVICES` and `VCAP_APPLICATION`."""

from collections.abc import Sequence
from typing import Any

from osb_cli.workloads.bound import BoundService

__all__ = ["vcap_application", "vcap_services"]


def vcap_services(services: Sequence[BoundService]) -> dict[str, list[dict[str, Any]]]:
    by_offering: dict[str, list[dict[str, Any]]] = {}
    for service in services:
        by_offering.setdefault(service.offering, []).append(_entry(service))
    return by_offering


def vcap_application(name: str, namespace: str) -> dict[str, Any]:
    """Libraries look for this to decide whether they run on Cloud Foundry at all."""
    return {
        "name": name,
        "application_name": name,
        "space_name": namespace,
        "uris": ["localhost"],
        "application_uris": ["localhost"],
        "instance_index": 0,
    }


def _entry(service: BoundService) -> dict[str, Any]:
    status = service.binding.status
    return {
        "name": service.name,
        "label": service.offering,
        "plan": status.plan,
        "provider": None,
        "tags": status.tags,
        "instance_guid": status.instance_external_id,
        "instance_name": service.binding.spec.instance,
        "binding_guid": status.external_id,
        "binding_name": service.name,
        "credentials": service.credentials,
        # The secret keeps these two beside the credentials.
        "syslog_drain_url": service.credentials.get("syslog_drain_url"),
        "volume_mounts": service.credentials.get("volume_mounts", []),
    }
