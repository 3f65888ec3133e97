"""The PUT that a manifest stands for, and the ways to take its dry run."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Unpack
from urllib.parse import quote

from osb_cli.client import Invalid, Resource, WriteOptions
from osb_cli.documents import canonical, editable
from osb_cli.resources import Assumptions
from osb_cli.workflows import consent
from osb_cli.workflows.consent import PlannedWrite
from osb_platform.model.names import ProblemCode
from osb_platform.model.views import Document

__all__ = ["ManifestWrite"]

_LONGEST_QUERY = 6000
"""API Gateway takes 10,240 bytes of request line and headers, and the headers hold a session token."""


@dataclass(frozen=True)
class ManifestWrite:
    """The PUT for one manifest. It is valid only for the resource as it was read, which is `current`."""

    resource: Resource[Any]
    current: Document | None
    spec: dict[str, Any]
    labels: dict[str, str]
    confirm: bool
    cascade: bool
    assumptions: Assumptions
    """For an instance's dry run: what the other manifests do to its bindings."""
    instance_spec: dict[str, Any] | None
    """For a binding: the spec of its instance, if that is created before this request is sent."""

    def __call__(self, **options: Unpack[WriteOptions]) -> Document:
        # A stack's resource gets this far only with --take-over, and then it must lose its owner.
        owner: dict[str, Any] = {"owner": None} if self.current and self.current.metadata.owner else {}
        assumed: dict[str, Any] = dict(self.assumptions) if options.get("dry_run") else {}
        document: Document = self.resource.put(
            self.spec,
            labels=self.labels,
            if_unchanged=self.current,
            if_absent=self.current is None,
            confirm=self.confirm,
            cascade=self.cascade,
            **assumed,
            **owner,
            **options,
        )
        return document

    def plan(self) -> PlannedWrite[Document]:
        return consent.plan(self)

    def too_large_for_get(self) -> list[str]:
        """The fields that the read-only dry run must leave out, because it has the spec in its URL."""
        sizes = {
            name: len(quote(json.dumps({name: value}, ensure_ascii=False), safe=""))
            for name, value in self.spec.items()
        }
        left_out = []
        while sum(sizes.values()) > _LONGEST_QUERY:
            left_out.append(max(sizes, key=sizes.__getitem__))
            del sizes[left_out[-1]]
        return left_out

    def plan_by_get(self, left_out: Collection[str] = ()) -> PlannedWrite[Document] | None:
        """Run the dry run as a GET, which a viewer may do.

        The fields in `left_out` count as unchanged. Return None if the remaining fields are not enough.
        """
        spec = {name: value for name, value in self.spec.items() if name not in left_out}
        flags: dict[str, Any] = {"confirm": self.confirm, "cascade": self.cascade, **self.assumptions}
        try:
            if self.current and left_out:
                live = editable(self.current)["spec"]
                patch = {name: value for name, value in spec.items() if canonical(value) != canonical(live.get(name))}
                patch |= dict.fromkeys(live.keys() - self.spec.keys() - set(left_out))
                answer = self.resource.preview_patch(patch, **flags)
            else:
                answer = self.resource.preview_put(spec, instance_spec=self.instance_spec, **flags)
        except Invalid as error:
            if "parameters" in left_out and error.code == ProblemCode.SCHEMA_VIOLATION:
                return None
            raise
        return consent.plan(self, dry_run=lambda **_: answer)
