"""The CDK app of local mode: the real stack, whose `ApiUrl` output names the emulator and not AWS."""

import os

from aws_cdk import App, CfnOutput, Fn

from osb_infra.app import add_stack


def main() -> None:
    app = App(analytics_reporting=False)
    stack = add_stack(app)
    api_and_stage = Fn.select(5, Fn.split(":", stack.platform.api_arn))
    stack.outputs["ApiUrl"].value = f"{os.environ['AWS_ENDPOINT_URL']}/restapis/{api_and_stage}/_user_request_"
    CfnOutput(stack, "LocalFingerprint", value=app.node.get_context("osb:fingerprint"))
    app.synth()


if __name__ == "__main__":
    main()
