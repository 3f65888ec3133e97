"""A new deployment of an ECS service after each rotation. Tasks read their secrets only as they start."""

from aws_cdk import Duration
from aws_cdk import aws_ecs as ecs
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_stepfunctions as sfn
from aws_cdk import aws_stepfunctions_tasks as tasks
from constructs import Construct

from osb_platform.model.names import EVENT_SOURCE, EventType


class RestartOnRotation(Construct):
    def __init__(
        self, scope: Construct, name: str, *, bus_name: str, namespace: str, binding: str, service: ecs.IBaseService
    ) -> None:
        super().__init__(scope, name)
        update = tasks.CallAwsService(
            self,
            "Deploy anew",
            service="ecs",
            action="updateService",
            parameters={
                "Cluster": service.cluster.cluster_arn,
                "Service": service.service_arn,
                "ForceNewDeployment": True,
            },
            iam_resources=[service.service_arn],
            result_path=sfn.JsonPath.DISCARD,
        )
        update.add_retry(interval=Duration.seconds(5), max_attempts=8)
        self.machine = sfn.StateMachine(self, "Machine", definition_body=sfn.DefinitionBody.from_chainable(update))
        events.Rule(
            self,
            "Rotated",
            event_bus=events.EventBus.from_event_bus_name(self, "Bus", bus_name),
            event_pattern=events.EventPattern(
                source=[EVENT_SOURCE],
                detail_type=[EventType.BINDING_ROTATED.value],
                detail={"namespace": [namespace], "name": [binding]},
            ),
            targets=[targets.SfnStateMachine(self.machine)],
        )
