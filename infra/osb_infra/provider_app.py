"""The CDK app behind `osb provider deploy`: one stack, with one namespace's provider."""

from aws_cdk import App, CfnOutput, Stack

from osb_infra.access import PlatformAccess
from osb_infra.provider import NamespaceProvider


def main() -> None:
    app = App(analytics_reporting=False)
    name, platform, namespace = map(app.node.get_context, ("stackName", "platformStack", "namespace"))
    stack = Stack(app, name, description=f"The osb-platform provider of the namespace {namespace}")
    access = PlatformAccess.from_stack_name(stack, "Platform", platform)
    provider = NamespaceProvider(stack, "Provider", platform=access, namespace=namespace)
    CfnOutput(stack, "UsePolicyArn", value=provider.policy.managed_policy_arn)
    app.synth()


if __name__ == "__main__":
    main()
