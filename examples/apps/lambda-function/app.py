"""A function with a key-value store of its own, which `cdk deploy` provisions and binds.

cdk deploy -c plan=large     changes the store's plan in place
cdk destroy                  revokes the function's credentials, and keeps the store
"""

from pathlib import Path

from aws_cdk import App, CfnOutput, Duration, Stack
from aws_cdk import aws_lambda as lambda_

from osb_infra import PlatformAccess, ServiceBinding, ServiceInstance

app = App()
stack = Stack(app, "Visits")
platform = PlatformAccess.from_stack_name(stack, "Platform")

store = ServiceInstance(
    stack,
    "Store",
    platform=platform,
    namespace=app.node.try_get_context("namespace") or "default",
    offering="kv",
    plan=app.node.try_get_context("plan") or "small",
    parameters={"seed": {"visits": "0"}},
)
binding = ServiceBinding(stack, "Access", instance=store)

counter = lambda_.Function(
    stack,
    "Counter",
    runtime=lambda_.Runtime.PYTHON_3_13,
    code=lambda_.Code.from_asset(str(Path(__file__).parent / "handler")),
    handler="visits.count",
    timeout=Duration.seconds(20),
    environment={"STORE_SECRET_ARN": binding.secret.secret_arn},
)
binding.grant_read(counter)

CfnOutput(stack, "FunctionName", value=counter.function_name)
CfnOutput(stack, "StoreName", value=store.name)
app.synth()
