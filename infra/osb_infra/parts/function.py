"""A Lambda function with its own role and log group, and only the permissions that are granted explicitly."""

import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from osb_infra.bundle import LAMBDA_PYTHON, SOURCE
from osb_infra.custom_resources import fields

RUNTIME = lambda_.Runtime(f"python{LAMBDA_PYTHON}", lambda_.RuntimeFamily.PYTHON)
_SUPPORT = (
    "__init__",
    "frozen",
    "hints",
    "plan_names",
    "pointers",
    "refusals",
    "scalars",
    "schema_walk",
    "stack_labels",
)
_BORROWED = ("__init__.py", *(f"support/{name}.py" for name in _SUPPORT))
_BORROWED_FROM_BROKER = ("osb_aws_broker/__init__.py", "osb_aws_broker/names.py")


def custom_resource_code() -> lambda_.Code:
    """These handlers need only the boto3 that Lambda provides, so nothing is downloaded for them."""
    return lambda_.Code.from_asset(_custom_resource_files().name)


@cache
def _custom_resource_files() -> TemporaryDirectory[str]:
    folder, own = TemporaryDirectory(prefix="osb-handlers-"), Path(__file__).parents[1]
    files = {file: file.relative_to(own) for file in own.glob("custom_resources/*.py")}
    files |= {SOURCE / name: Path(SOURCE.name, name) for name in _BORROWED}
    files |= {SOURCE.parent / name: Path(name) for name in _BORROWED_FROM_BROKER}
    for file, place in files.items():
        Path(folder.name, place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, Path(folder.name, place))
    values = "".join(
        f"{name} = {value!r}\n" for name, value in vars(fields).items() if re.fullmatch("[A-Z][A-Z_]*", name)
    )
    Path(folder.name, "custom_resources/fields.py").write_text(values)
    return folder


def grant(grantee: iam.IGrantable, service: str, actions: str, resources: Sequence[str], **conditions: Any) -> None:
    """`actions` is separated by spaces."""
    iam.Grant.add_to_principal(
        grantee=grantee,
        actions=[f"{service}:{action}" for action in actions.split()],
        resource_arns=list(resources),
        conditions=conditions or None,
    )


def deny(grantee: iam.IGrantable, service: str, actions: str, resources: Sequence[str]) -> None:
    """Deny what a wildcard in a grant matches by accident."""
    denied = [f"{service}:{action}" for action in actions.split()]
    statement = iam.PolicyStatement(effect=iam.Effect.DENY, actions=denied, resources=list(resources))
    grantee.grant_principal.add_to_principal_policy(statement)


class Function(Construct):
    def __init__(
        self,
        scope: Construct,
        name: str,
        *,
        code: lambda_.Code,
        handler: str,
        description: str,
        timeout_seconds: int,
        memory_mb: int,
        environment: Mapping[str, str] | None = None,
        concurrency: int | None = None,
        tracing: bool = False,
    ) -> None:
        super().__init__(scope, name)
        self.logs = logs.LogGroup(
            self, "Logs", retention=logs.RetentionDays.ONE_MONTH, removal_policy=RemovalPolicy.DESTROY
        )
        self.role = iam.Role(self, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self.logs.grant_write(self.role)
        self.function = lambda_.Function(
            self,
            "Default",
            code=code,
            handler=handler,
            description=description,
            runtime=RUNTIME,
            architecture=lambda_.Architecture.ARM_64,
            timeout=Duration.seconds(timeout_seconds),
            memory_size=memory_mb,
            environment=environment,
            reserved_concurrent_executions=concurrency,
            role=self.role,
            log_group=self.logs,
            tracing=lambda_.Tracing.ACTIVE if tracing else None,
        )

    def allow(self, service: str, actions: str, resources: Sequence[str], **conditions: Any) -> None:
        grant(self.role, service, actions, resources, **conditions)
