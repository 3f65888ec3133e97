"""The platform's stack in the emulator, deployed with the real `cdk deploy` whenever what it is made of has changed."""

import json
import shutil
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from botocore.exceptions import ClientError

import osb_infra
from osb_cli.deployment import toolchain
from osb_cli.endpoint import DEFAULT_STACK, Emulator, Endpoint
from osb_cli.local import emulator
from osb_cli.local.processes import child
from osb_infra import bundle
from osb_infra.definitions import state_machine_files

_OPTIONS = {"allowHttp": True, "allowedCidrs": ["127.0.0.0/8", "::1/128"]}
_USABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")
_BOOTSTRAP_STACK = "CDKToolkit"


class LocalStack:
    def __init__(
        self, directory: Path, address: Emulator, name: str = DEFAULT_STACK, options: Mapping[str, Any] | None = None
    ) -> None:
        self.name = name
        self._directory, self._address = directory, address
        self._context = {**_OPTIONS, **(options or {}), "stackName": name}
        self._environment = emulator.sealed_environment(address)
        self._aws = Endpoint(address.url, emulator.REGION, emulator=address).aws
        self._cloudformation = self._aws("cloudformation")

    def outputs(self) -> dict[str, str]:
        """Empty unless the stack is deployed."""
        return self._outputs_of(self.name)

    def functions(self) -> dict[str, str]:
        """The names of the api, dispatcher, worker and sweeper functions."""
        resources = self._cloudformation.describe_stack_resources(StackName=self.name)["StackResources"]
        ours = {resource.get("PhysicalResourceId") for resource in resources}
        pages = self._aws("lambda").get_paginator("list_functions").paginate()
        return {
            function["Handler"].split(".")[-2]: function["FunctionName"]
            for function in pages.search("Functions")
            if function["FunctionName"] in ours
        }

    def endpoint(self) -> Endpoint:
        outputs = self.outputs()
        return Endpoint(outputs["ApiUrl"], emulator.REGION, outputs["SecretPrefix"], emulator=self._address)

    def fingerprint(self) -> str:
        """Of all that goes into the stack. It is kept in the stack, so it cannot disagree with the saved state."""
        files = [
            *bundle.source_files(bundle.SOURCE),
            *bundle.source_files(Path(osb_infra.__file__).parent),
            *state_machine_files().values(),
            Path(__file__).with_name("app.py"),
        ]
        facts = (self._address.url, json.dumps(self._context), version("aws-cdk-lib"), bundle.host_target().name)
        return bundle.digest(files, *facts)

    def is_current(self) -> bool:
        return self.outputs().get("LocalFingerprint") == self.fingerprint()

    def deploy(self) -> None:
        assembly = self._directory / "cdk.out"
        shutil.rmtree(assembly, ignore_errors=True)
        context = self._context | {"osb:fingerprint": self.fingerprint(), "osb:bundle": str(toolchain.host_bundle())}
        environment = self._environment | {"CDK_OUTDIR": str(assembly), "CDK_CONTEXT_JSON": json.dumps(context)}
        # The app is run here and not by the CDK's command, so that the bootstrap can go on beside it.
        with child([sys.executable, "-m", "osb_cli.local.app"], environment, self._log("synth")) as synthesis:
            if not self._outputs_of(_BOOTSTRAP_STACK):
                self._bootstrap()
            synthesis.finish("synthesizing the stack")
        self._cdk("deploy", "--app", str(assembly), "--require-approval=never", "--method=direct")

    def _bootstrap(self) -> None:
        self._cdk("bootstrap", f"aws://{emulator.ACCOUNT}/{emulator.REGION}")
        # The staging bucket's policy refuses requests that are not over TLS, and the emulator speaks plain HTTP.
        self._aws("s3").delete_bucket_policy(Bucket=self._outputs_of(_BOOTSTRAP_STACK)["BucketName"])

    def _cdk(self, action: str, *arguments: str) -> None:
        command = [*toolchain.cdk_command(), action, *arguments, "--no-notices", "--no-color"]
        with child(command, self._environment, self._log(action)) as cdk:
            cdk.finish(f"`cdk {action}`")

    def _log(self, name: str) -> Path:
        return self._directory / f"logs/{name}.log"

    def _outputs_of(self, name: str) -> dict[str, str]:
        try:
            stack = self._cloudformation.describe_stacks(StackName=name)["Stacks"][0]
        except ClientError as error:
            if "does not exist" not in str(error):
                raise
            return {}
        outputs = stack.get("Outputs", []) if stack["StackStatus"] in _USABLE else []
        return {output["OutputKey"]: output["OutputValue"] for output in outputs}
