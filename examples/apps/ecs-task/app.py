"""An ECS task with a store's address and token in its environment, and a role that may edit its namespace."""

from aws_cdk import App, RemovalPolicy, Stack
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_iam as iam

from osb_infra import Access, PlatformAccess, ServiceBinding, ServiceInstance

app = App()
stack = Stack(app, "Reports")
platform = PlatformAccess.from_stack_name(stack, "Platform")
namespace = app.node.try_get_context("namespace") or "default"

cache = ServiceInstance(
    stack,
    "Cache",
    platform=platform,
    namespace=namespace,
    offering="kv",
    plan="instant",
    removal_policy=RemovalPolicy.DESTROY,  # A cache is not worth keeping.
)
binding = ServiceBinding(
    stack,
    "Access",
    instance=cache,
    parameters={"readOnly": True},
    secret_transforms=[{"rename": {"from": "uri", "to": "url"}}],
)

task = ecs.FargateTaskDefinition(stack, "Task")
task.add_container(
    "Report",
    image=ecs.ContainerImage.from_registry("curlimages/curl"),
    entry_point=["sh", "-c"],
    command=['curl --fail --oauth2-bearer "$STORE_TOKEN" "$STORE_URL"'],
    secrets={
        "STORE_URL": ecs.Secret.from_secrets_manager(binding.secret, "url"),
        "STORE_TOKEN": ecs.Secret.from_secrets_manager(binding.secret, "token"),
    },
)

team = iam.Role(stack, "Team", assumed_by=iam.AccountRootPrincipal())
platform.grant_namespace(team, namespace, Access.EDITOR)
app.synth()
