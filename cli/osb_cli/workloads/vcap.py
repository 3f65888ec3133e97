"""Cloud Foundry's `VCAP_SERVICES` and `VCAP_APPLICATION`."""

from collections.abc import Sequence
from typing import Any

from osb_cli.workloads.bound import BoundService
from osb_platform.model.names import EXTRAS_KEY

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
    status, credentials = service.binding.status, dict(service.credentials)
    extras = credentials.pop(EXTRAS_KEY) if isinstance(credentials.get(EXTRAS_KEY), dict) else {}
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
        "credentials": credentials,
        "syslog_drain_url": extras.get("syslog_drain_url"),
        "volume_mounts": extras.get("volume_mounts", []),
    }
