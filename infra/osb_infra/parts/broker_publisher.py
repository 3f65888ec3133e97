"""The AWS broker's template bucket, and the custom resources that check, publish and register a deployment."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aws_cdk import Aws, CustomResource, Duration, RemovalPolicy
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_s3_assets as assets
from constructs import Construct

from osb_aws_broker.names import BROKER_NAME, Names
from osb_infra.access import PlatformAccess
from osb_infra.custom_resources import aws_broker as handler
from osb_infra.offering_set import Versions, check_properties, service_role_name, service_role_pattern
from osb_infra.options import Options
from osb_infra.parts.broker_rights import stacks_arn
from osb_infra.parts.function import Function, custom_resource_code

_TIMEOUT_SECONDS = 900


class Publisher(Construct):
    def __init__(self, scope: Construct, name: str, names: Names) -> None:
        super().__init__(scope, name)
        self._names = names
        self.bucket = s3.Bucket(
            self,
            "Templates",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            removal_policy=RemovalPolicy.DESTROY,
        )
        self.bucket_url = f"https://s3.{Aws.REGION}.{Aws.URL_SUFFIX}/{self.bucket.bucket_name}"
        self._function = Function(
            self,
            "Handler",
            code=custom_resource_code(),
            handler="custom_resources.aws_broker.handler",
            description="Checks, publishes and registers the AWS broker's offerings during a deployment",
            timeout_seconds=_TIMEOUT_SECONDS,
            memory_mb=256,
        )

    def check(self, offerings: Sequence[Versions], network: Options) -> CustomResource:
        """Refuse a changed template with an old version, and anything that would strand an instance."""
        # Only a listing of all stacks has their tags, and it takes no resource.
        self._function.allow("cloudformation", "DescribeStacks ListStacks", ["*"])
        self._function.allow("cloudformation", "GetTemplate", [stacks_arn(self._names)])
        described = check_properties(offerings, network)
        return self._resource("Check", handler.CHECK, Prefix=self._names.prefix, Offerings=described)

    def role_cleanup(self, offering: str) -> CustomResource:
        """Delete an offering's retained service role, unless its instances still need it."""
        roles = f"arn:{Aws.PARTITION}:iam::{Aws.ACCOUNT_ID}:role/{service_role_pattern(self._names)}"
        self._function.allow("iam", "DeleteRole DeleteRolePolicy", [roles])
        self._function.allow("cloudformation", "ListStackResources", [Aws.STACK_ID])
        role_name = service_role_name(self._names, offering, Aws.REGION)
        properties = {"Prefix": self._names.prefix, "Offering": offering, "RoleName": role_name}
        return self._resource(f"RoleCleanup-{offering}", handler.ROLE_CLEANUP, **properties)

    def publish(self, offerings: Sequence[Versions], role_arns: Mapping[str, str], settings: Mapping[str, str]) -> str:
        """Copy the templates from the CDK's asset bucket, whose old files may be collected. Return the index's key."""
        entries = []
        for one in offerings:
            with TemporaryDirectory(prefix="osb-offering-") as folder:
                file = Path(folder, f"{one.name}.json")
                file.write_text(json.dumps(one.template, separators=(",", ":")))
                asset = assets.Asset(self, f"Template-{one.name}", path=str(file))
            entries.append(
                {
                    "Name": one.name,
                    "AssetBucket": asset.s3_bucket_name,
                    "AssetKey": asset.s3_object_key,
                    "RoleArn": role_arns[one.name],
                    "Settings": {key: settings[key] for key in one.offering.settings if key in settings},
                }
            )
        if entries:
            # A rollback reads the earlier deployment's assets.
            self._function.allow("s3", "GetObject", [f"arn:{Aws.PARTITION}:s3:::{entries[0]['AssetBucket']}/*.json"])
        self._function.allow("s3", "PutObject DeleteObject", [self.bucket.arn_for_objects("*")])
        return self._resource("Offerings", handler.PUBLICATION, Bucket=self.bucket.bucket_name, Offerings=entries).ref

    def register(self, platform: PlatformAccess | None, url: str, index_key: str) -> CustomResource:
        """Register the broker, if a platform is given. Either way, refuse its deletion while it has instances.

        The index's key changes with the offerings, which makes the resource sync the catalog.
        """
        properties = {"Prefix": self._names.prefix}
        if platform:
            path = f"v1/brokers/{BROKER_NAME}"
            routes = [*(f"{method}/{path}" for method in ("GET", "PUT", "PATCH", "DELETE")), f"POST/{path}/sync"]
            self._function.allow("execute-api", "Invoke", [f"{platform.api_arn}/{route}" for route in routes])
            properties |= {"ApiUrl": platform.api_url, "Region": platform.region, "Url": url, "IndexKey": index_key}
        registration = self._resource("Registration", handler.REGISTRATION, **properties)
        registration.node.add_dependency(self.bucket)  # so that a refused deletion keeps the bucket's policy too
        return registration

    def _resource(self, name: str, resource_type: str, **properties: Any) -> CustomResource:
        return CustomResource(
            self,
            name,
            resource_type=resource_type,
            service_token=self._function.function.function_arn,
            service_timeout=Duration.seconds(_TIMEOUT_SECONDS + 60),
            properties=properties,
        )
