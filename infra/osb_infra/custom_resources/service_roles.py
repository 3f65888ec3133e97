"""Deletes the service roles that the AWS broker's stack has retained.

CloudFormation continues an update's clean-up past a failure, so a refusal cannot keep a role that leaves the template.
Every role is therefore retained, and is deleted here once no instance needs it.
"""

from contextlib import suppress
from typing import Any

POLICY_NAME = "Resources"


def is_in_stack(cloudformation: Any, stack_id: str, role: str) -> bool:
    pages = cloudformation.get_paginator("list_stack_resources").paginate(StackName=stack_id)
    return any(
        (one["ResourceType"], one.get("PhysicalResourceId")) == ("AWS::IAM::Role", role)
        and not one["ResourceStatus"].startswith(("DELETE_", "CREATE_FAILED"))
        for one in pages.search("StackResourceSummaries[]")
    )


def delete(iam: Any, role: str) -> None:
    with suppress(iam.exceptions.NoSuchEntityException):
        iam.delete_role_policy(RoleName=role, PolicyName=POLICY_NAME)
    with suppress(iam.exceptions.NoSuchEntityException):
        iam.delete_role(RoleName=role)
