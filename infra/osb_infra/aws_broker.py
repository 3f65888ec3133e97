"""The AWS broker as one construct: a function that provisions CloudFormation templates, and binds IAM roles to them."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aws_cdk import Aws, RemovalPolicy, Stack, Token
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_secretsmanager as secretsmanager
from constructs import Construct

from osb_aws_broker import settings as broker_settings
from osb_aws_broker.names import BROKER_NAME, Names
from osb_aws_broker.offering import Offering
from osb_infra import offering_set
from osb_infra.access import PlatformAccess
from osb_infra.custom_resources.instance_stacks import Template
from osb_infra.custom_resources.service_roles import POLICY_NAME
from osb_infra.offering_set import Versions
from osb_infra.offerings import SHIPPED, compile_file, compile_shipped
from osb_infra.options import Options
from osb_infra.parts import broker_postgres, broker_rights
from osb_infra.parts.broker_publisher import Publisher
from osb_infra.parts.function import Function
from osb_infra.parts.handlers import bundled_code
from osb_platform.support import secret_paths

Source = str | os.PathLike[str] | Template
"""A template's file, or a template that is already compiled."""

_INLINE_POLICY_CHARACTERS = 10_240


class AwsBroker(Construct):
    """The AWS broker, with the shipped offerings and those in `offerings`. See docs/operate/aws-broker.md.

    An instance that depends on this construct is created after the platform has fetched the catalog.
    """

    url: str
    """The broker's address for the platform: `lambda:<function ARN>`."""
    function: lambda_.IFunction
    login: secretsmanager.ISecret
    """The `username` and `password` that the function requires of its callers."""
    security_group_ids: tuple[str, ...]
    """The groups of the Postgres function and of dedicated servers. There are none without a VPC."""
    service_roles: dict[str, iam.IRole]
    """The role under which CloudFormation manages each offering's stacks, by the offering's name."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        platform: PlatformAccess,
        offerings: Sequence[Source] = (),
        shipped: Sequence[str] | None = None,
        earlier_versions: Sequence[Source] = (),
        settings: Mapping[str, str] | None = None,
        vpc_id: str | None = None,
        subnet_ids: Sequence[str] = (),
        security_group_ids: Sequence[str] = (),
        register: bool = True,
    ) -> None:
        super().__init__(scope, id)
        names = self._own_names()
        if platform.worker_role_arn is None:
            raise ValueError(f"{self.node.path}: the platform needs worker_role_arn, its stack's output WorkerRoleArn")
        try:
            network = Options.parse(
                {"vpc_id": vpc_id, "subnet_ids": subnet_ids, "security_group_ids": security_group_ids}
            )
            groups = broker_postgres.SecurityGroups(self, "PostgresGroup", network)
            self.security_group_ids = groups.ids
            settings = offering_set.with_network(
                settings or {}, network.vpc_id, network.subnet_ids, self.security_group_ids
            )
        except ValueError as error:
            raise ValueError(f"{self.node.path}: {error}") from None
        versions = offering_set.with_earlier(
            self._choose(offerings, shipped, settings), map(self._saved_version, earlier_versions)
        )

        publisher = Publisher(self, "Publisher", names)
        check = publisher.check(versions, network)
        self.service_roles = {one.name: self._service_role(one, names) for one in versions}
        cleanups = {name: publisher.role_cleanup(name) for name in self.service_roles}
        for name, role in self.service_roles.items():
            cleanups[name].node.add_dependency(check)
            role.node.add_dependency(cleanups[name])
        role_arns = {name: role.role_arn for name, role in self.service_roles.items()}
        self.template_bucket, self.index_key = publisher.bucket, publisher.publish(versions, role_arns, settings)

        # The worker reads the same secret, as the broker's `authSecret`.
        secret_name = secret_paths.input_secret(platform.secret_prefix, None, BROKER_NAME) if register else None
        self.login = self._login(secret_name)
        environment = broker_settings.Settings(
            prefix=names.prefix,
            partition=Aws.PARTITION,
            account=Aws.ACCOUNT_ID,
            region=Aws.REGION,
            login_secret=self.login.secret_arn,
            template_bucket=publisher.bucket.bucket_name,
            template_bucket_url=publisher.bucket_url,
            index_key=self.index_key,
        )
        postgres = broker_postgres.function(self, environment, network.subnet_ids, self.security_group_ids)
        handler = self._handler(
            environment.model_copy(update={"postgres_function": postgres.function.function_name}), names
        )
        broker_postgres.allow_use(handler, postgres, names)
        postgres.node.add_dependency(check)
        handler.node.add_dependency(check)
        self.function, self.url = handler.function, f"lambda:{handler.function.function_arn}"
        invoke = lambda_.CfnPermission(
            self,
            "Invoke",
            action="lambda:InvokeFunction",
            function_name=self.function.function_arn,
            principal=platform.worker_role_arn,
        )

        self.registration = publisher.register(platform if register else None, self.url, self.index_key)
        self.registration.node.add_dependency(handler, invoke, groups, platform, *cleanups.values())

    def _own_names(self) -> Names:
        """The names of the instances' stacks derive from this stack's name."""
        stack = Stack.of(self)
        if Token.is_unresolved(stack.stack_name):
            raise ValueError(f"{self.node.path}: AwsBroker needs a stack with a known name, so not a nested stack")
        if any(
            isinstance(one, AwsBroker) and one is not self and Stack.of(one) is stack for one in stack.node.find_all()
        ):
            raise ValueError(f"{self.node.path}: a stack can have only one AwsBroker")
        return Names.of_broker(stack.stack_name)

    def _choose(
        self, own: Sequence[Source], shipped: Sequence[str] | None, settings: Mapping[str, str]
    ) -> list[Template]:
        """An offering of the user's replaces a shipped one of the same name."""
        if isinstance(own, str | os.PathLike) or isinstance(shipped, str):
            raise ValueError(f"{self.node.path}: offerings and shipped must be lists")
        if unknown := set(shipped or ()) - SHIPPED.keys():
            raise ValueError(
                f"{self.node.path}: {min(unknown)} is not one of the shipped offerings: {', '.join(SHIPPED)}"
            )
        chosen: dict[str, Template] = {}
        for template in map(_compiled, own):
            if (name := Offering.of_template(template).name) in chosen:
                raise ValueError(f"{self.node.path}: two offerings are named {name}")
            chosen[name] = template
        for name in SHIPPED if shipped is None else shipped:
            if name not in chosen:
                template = compile_shipped(name).template
                # By default, a shipped offering is left out where the operator has not given what it needs.
                if shipped is not None or not offering_set.missing_settings(template, settings):
                    chosen[name] = template
        for name, template in chosen.items():
            if missing := offering_set.missing_settings(template, settings):
                raise ValueError(f"{self.node.path}: the offering {name} needs the settings {', '.join(missing)}")
        return list(chosen.values())

    def _saved_version(self, source: Source) -> Template:
        if isinstance(source, Mapping):
            return source
        try:
            template: Template = json.loads(Path(source).read_bytes())
            Offering.of_template(template)
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"{self.node.path}: {source} in earlier_versions is not the template of an instance's stack, as "
                "`aws cloudformation get-template --query TemplateBody` prints it"
            ) from None
        return template

    def _service_role(self, versions: Versions, names: Names) -> iam.Role:
        longest = versions.rights(names, "aws-us-gov", "ap-southeast-10", "1" * 12)
        if len(json.dumps(_policy(longest), separators=(",", ":"))) > _INLINE_POLICY_CHARACTERS:
            raise ValueError(
                f"{self.node.path}: the rights of the offering {versions.name} do not fit in one IAM role's policy; "
                "use fewer resource types, or upgrade the instances of its earlier versions"
            )
        role = iam.Role(
            self,
            f"ServiceRole-{versions.name}",
            role_name=offering_set.service_role_name(names, versions.name, Aws.REGION),
            description=f"CloudFormation manages the instances of the offering {versions.name} under this role",
            assumed_by=iam.ServicePrincipal("cloudformation.amazonaws.com"),
        )
        resource = role.node.default_child
        assert isinstance(resource, iam.CfnRole)
        document = _policy(versions.rights(names, Aws.PARTITION, Aws.REGION, Aws.ACCOUNT_ID))
        resource.policies = [iam.CfnRole.PolicyProperty(policy_name=POLICY_NAME, policy_document=document)]
        role.apply_removal_policy(RemovalPolicy.RETAIN)
        return role

    def _login(self, name: str | None) -> secretsmanager.Secret:
        return secretsmanager.Secret(
            self,
            "Login",
            secret_name=name,
            description="The login that the AWS broker requires of the platform",
            generate_secret_string=secretsmanager.SecretStringGenerator(
                secret_string_template=json.dumps({"username": "platform"}),
                generate_string_key="password",
                password_length=48,
                exclude_punctuation=True,
            ),
        )

    def _handler(self, settings: broker_settings.Settings, names: Names) -> Function:
        handler = Function(
            self,
            "Handler",
            code=bundled_code(self),
            handler=broker_settings.HANDLER,
            description="The AWS broker: provisions CloudFormation stacks, and grants IAM roles access to them",
            timeout_seconds=broker_settings.TIMEOUT_SECONDS,
            memory_mb=512,
            environment={"POWERTOOLS_SERVICE_NAME": Stack.of(self).stack_name, **settings.to_environment()},
        )
        handler.allow("secretsmanager", "GetSecretValue", [settings.login_secret])
        handler.allow("s3", "GetObject", [self.template_bucket.arn_for_objects("*")])
        roles = offering_set.service_role_pattern(names)
        broker_rights.allow_stacks(handler, names, roles, settings.template_bucket_url)
        broker_rights.allow_emptying_buckets(handler, names)
        broker_rights.allow_bindings(handler, names)
        return handler


def _compiled(source: Source) -> Template:
    return source if isinstance(source, Mapping) else compile_file(Path(source)).template


def _policy(statements: list[dict[str, Any]]) -> dict[str, Any]:
    return {"Version": "2012-10-17", "Statement": statements}
