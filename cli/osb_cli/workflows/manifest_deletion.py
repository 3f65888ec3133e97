"""Deleting what manifests name."""

from collections.abc import Sequence
from functools import partial

from osb_cli.client import Client
from osb_cli.inputs.manifests import AnyManifest, Manifest, PolicyManifest, refuse
from osb_cli.workflows import consent
from osb_cli.workflows.deletion_plan import plan_deletions
from osb_cli.workflows.ownership import other_owner, stack_of
from osb_cli.workflows.reporter import Reporter, StepTitle, counting
from osb_cli.workflows.wait import WaitPolicy, WaitResult

__all__ = ["delete_manifests"]


def delete_manifests(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    manifests: Sequence[AnyManifest],
    *,
    cascade: bool = False,
    interrupt: bool = False,
    after_seconds: int = 0,
    take_over: bool = False,
) -> list[WaitResult]:
    """Delete the resources that exist, after one question, and skip the rest. Policies are deleted last.

    `after_seconds` is the instances' recovery window. `take_over` allows deleting resources that a stack owns.
    """
    documents, policies, problems = [], [], []
    with counting(reporter, manifests, StepTitle.READ) as each:
        for manifest in each:
            if isinstance(manifest, PolicyManifest) and client.policy(manifest.namespace):
                policies.append((manifest, consent.plan(partial(client.delete_policy, manifest.namespace))))
            elif isinstance(manifest, Manifest) and (document := client.resource(manifest.key).find()):
                documents.append(document)
                if (stack := stack_of(document)) and not take_over:
                    way_out = "remove it from the stack's template, or add --take-over"
                    problems.append(f"{manifest.fragment.where()}: {manifest.key} belongs to {stack}; {way_out}")
                elif not stack and (labels := other_owner(document, manifest.labels)):
                    reporter.warn(f"{manifest.key} has {labels}, unlike its manifest; is it someone else's?")
            else:
                reporter.result(f"{manifest.key} does not exist")
    refuse(problems, "Nothing was deleted.")
    deletions = plan_deletions(
        client, documents, cascade=cascade, interrupt=interrupt, after_seconds=after_seconds, reporter=reporter
    )
    consent.ask(reporter, [*deletions.writes, *(planned for _, planned in policies)])
    results = deletions.carry_out(reporter, waiting)
    for policy, planned in () if any(result.error for result in results) else policies:
        planned.send()
        reporter.result(f"{policy.key} is deleted")
    return results
