"""The engine's resources: the worker, the state machines that wait for it, the dispatcher and the sweeper."""

import json
from collections.abc import Mapping
from pathlib import Path

from aws_cdk import Aws, Duration, Names, Stack
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_destinations as destinations
from aws_cdk import aws_lambda_event_sources as sources
from aws_cdk import aws_sqs as sqs
from aws_cdk import aws_stepfunctions as sfn
from constructs import Construct

from osb_infra.definitions import state_machine_files
from osb_infra.parts import network, secrets
from osb_infra.parts.function import Function, grant
from osb_infra.parts.handlers import Handlers
from osb_infra.parts.storage import Storage
from osb_platform.model import limits
from osb_platform.model.names import EVENT_SOURCE, SELF_TEST_EVENT
from osb_platform.support import secret_paths

_PRESENT = {"S": [{"exists": True}]}
_STREAM_FILTERS = (
    {"dynamodb": {"NewImage": {"wakeToken": _PRESENT}}},
    {"dynamodb": {"NewImage": {"nudge": _PRESENT}}},
    {"eventName": ["INSERT"], "dynamodb": {"NewImage": {"detailType": _PRESENT}}},
)


class Engine(Construct):
    def __init__(self, scope: Construct, name: str, handlers: Handlers, storage: Storage) -> None:
        super().__init__(scope, name)
        self._handlers, self._storage, self._options = handlers, storage, handlers.options
        self.bus = events.EventBus(self, "Bus", event_bus_name=Names.unique_resource_name(scope, max_length=128))
        self.failures = sqs.Queue(
            self,
            "Failures",
            retention_period=Duration.days(14),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
        )
        self.worker = self._worker()
        self.machines = {route: self._machine(route, file) for route, file in state_machine_files().items()}
        self.dispatcher = self._dispatcher(self.machines)
        self.sweeper = self._sweeper()

    def _worker(self) -> Function:
        options = self._options
        worker = self._handlers.create(
            self,
            "Worker",
            "Sends the requests to brokers, one step of one resource at a time",
            timeout_seconds=limits.WORKER_TIMEOUT_SECONDS,
            memory_mb=512,
            environment={
                **self._handlers.admission_settings,
                "OSB_TABLE_NAME": self._storage.table_name,
                "OSB_SECRET_PREFIX": options.secret_prefix,
                "OSB_PAUSED": json.dumps(options.paused),
            },
            concurrency=options.worker_concurrency,
        )
        worker.function.add_environment("OSB_WORKER_ROLE_ARN", worker.role.role_arn)
        self._storage.grant(worker, "GetItem Query PutItem DeleteItem UpdateItem BatchWriteItem")
        self._storage.grant(worker, "BatchGetItem", query_index="listing")  # to recognise a broker at a new URL
        vault = secrets.Secrets(options.secret_prefix, options.kms_key_arn)
        write = f"{secrets.WRITE} PutResourcePolicy DeleteResourcePolicy"
        vault.grant(worker.role, "GetSecretValue", *secret_paths.ALL_INPUTS)
        vault.grant(worker.role, write, *secret_paths.ALL_CREDENTIALS)
        # In this account, a function's own policy admits the worker. Across accounts, IAM needs both sides.
        if options.broker_function_arns:
            worker.allow("lambda", "InvokeFunction", options.broker_function_arns)
        self._keep_failures(worker)
        network.allow_leaving_vpc(worker)
        if options.vpc_id:
            self._place_in_vpc(worker, options.vpc_id)
        return worker

    def _place_in_vpc(self, worker: Function, vpc_id: str) -> None:
        """Only the worker talks to brokers, so only it needs the VPC."""
        groups = list(self._options.security_group_ids) or [
            ec2.CfnSecurityGroup(
                self, "WorkerGroup", vpc_id=vpc_id, group_description="Calls to service brokers; nothing comes in"
            ).attr_group_id
        ]
        network.join_vpc(worker, self._options.subnet_ids, groups)

    def _machine(self, route: str, file: Path) -> sfn.StateMachine:
        name = route.title().replace("_", "")
        role = iam.Role(self, f"{name}Role", assumed_by=iam.ServicePrincipal("states.amazonaws.com"))
        grant(role, "lambda", "InvokeFunction", [self.worker.function.function_arn])
        return sfn.StateMachine(
            self,
            name,
            definition_body=sfn.DefinitionBody.from_string(json.dumps(json.loads(file.read_bytes()))),
            definition_substitutions={"WorkerArn": self.worker.function.function_arn, "Partition": Aws.PARTITION},
            role=role,
            tracing_enabled=self._options.tracing,
        )

    def _dispatcher(self, machines: Mapping[str, sfn.StateMachine]) -> Function:
        arns = {route: machine.state_machine_arn for route, machine in machines.items()}
        dispatcher = self._handlers.create(
            self,
            "Dispatcher",
            "Starts work and publishes events for what the table's stream reports",
            timeout_seconds=60,
            memory_mb=512,
            environment={
                "OSB_WORKER_FUNCTION": self.worker.function.function_name,
                "OSB_EVENT_BUS": self.bus.event_bus_name,
                "OSB_STATE_MACHINES": Stack.of(self).to_json_string(arns),
            },
        )
        self._storage.grant_stream(dispatcher)
        dispatcher.allow("lambda", "InvokeFunction", [self.worker.function.function_arn])
        dispatcher.allow("states", "StartExecution", list(arns.values()))
        dispatcher.allow("events", "PutEvents", [self.bus.event_bus_arn])
        # Retries block the shard, so they are bounded. The sweeper finds any work that a dropped record would have
        # started.
        dispatcher.function.add_event_source_mapping(
            "Stream",
            event_source_arn=self._storage.stream_arn,
            starting_position=lambda_.StartingPosition.TRIM_HORIZON,
            batch_size=100,
            retry_attempts=8,
            bisect_batch_on_error=True,
            report_batch_item_failures=True,
            on_failure=sources.SqsDlq(self.failures),
            filters=[lambda_.FilterCriteria.filter(pattern) for pattern in _STREAM_FILTERS],
        )
        return dispatcher

    def _sweeper(self) -> Function:
        sweeper = self._handlers.create(
            self,
            "Sweeper",
            "Restarts overdue work",
            timeout_seconds=60,
            memory_mb=512,
            environment={"OSB_TABLE_NAME": self._storage.table_name, "OSB_PAUSED": json.dumps(self._options.paused)},
        )
        self._storage.grant(sweeper, "GetItem Query PutItem DeleteItem", query_index="due")
        self._storage.grant(sweeper, "BatchGetItem UpdateItem", query_index="listing")  # for the upgrade passes
        self._keep_failures(sweeper)
        target = targets.LambdaFunction(sweeper.function, dead_letter_queue=self.failures)
        events.Rule(self, "EveryMinute", schedule=events.Schedule.rate(Duration.minutes(1)), targets=[target])
        events.Rule(
            self,
            "ExecutionEnded",
            event_pattern=events.EventPattern(
                source=["aws.states"],
                detail_type=["Step Functions Execution Status Change"],
                detail={
                    "status": ["FAILED", "TIMED_OUT", "ABORTED"],
                    "stateMachineArn": [machine.state_machine_arn for machine in self.machines.values()],
                },
            ),
            targets=[target],
        )
        events.Rule(
            self,
            "ReconcileRequested",
            event_bus=self.bus,
            event_pattern=events.EventPattern(detail_type=["ReconcileRequested"]),
            targets=[target],
        )
        events.Rule(
            self,
            "SelfTest",
            event_bus=self.bus,
            event_pattern=events.EventPattern(source=[EVENT_SOURCE], detail_type=[SELF_TEST_EVENT]),
            targets=[target],
        )
        return sweeper

    def _keep_failures(self, function: Function) -> None:
        function.function.configure_async_invoke(
            retry_attempts=2, max_event_age=Duration.hours(1), on_failure=destinations.SqsDestination(self.failures)
        )
