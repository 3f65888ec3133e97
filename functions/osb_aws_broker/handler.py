"""The broker's Lambda function."""

import os
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.typing import LambdaContext

from osb_aws_broker import published
from osb_aws_broker.aws import Clients
from osb_aws_broker.buckets import Buckets
from osb_aws_broker.change_sets import ChangeSets
from osb_aws_broker.cloudformation import CloudFormation
from osb_aws_broker.login import Login
from osb_aws_broker.names import Names
from osb_aws_broker.osb import Reply
from osb_aws_broker.policies import Policies
from osb_aws_broker.policy_binder import PolicyBinder
from osb_aws_broker.polls import Polls
from osb_aws_broker.postgres import jobs
from osb_aws_broker.postgres.dedicated import DedicatedServers
from osb_aws_broker.postgres.service import SharedServers
from osb_aws_broker.roles import Roles
from osb_aws_broker.routes import Routes
from osb_aws_broker.service import Binder, Service
from osb_aws_broker.settings import Settings
from osb_aws_broker.stack_service import StackService
from osb_platform.support.runtime import Runtime

logger = Logger(service="osb-aws-broker")


def build(settings: Settings, clients: Clients, runtime: Runtime) -> Routes:
    login = Login(clients.secrets, settings.login_secret, runtime)
    return Routes(cache(lambda: _services(settings, clients, login, runtime)), login, logger)


def _services(settings: Settings, clients: Clients, login: Login, runtime: Runtime) -> list[Service]:
    cloudformation = CloudFormation(clients.cloudformation)
    change_sets = ChangeSets(clients.cloudformation, settings.prefix, runtime)
    polls = Polls(cloudformation, Buckets(clients.s3, settings.account, runtime), runtime)
    policies = Policies(clients.iam, settings, runtime)

    def run(job: jobs.Job) -> Reply:
        return jobs.send(clients.functions, settings.postgres_function, login.authorization, job)

    binders: dict[str, Binder] = {
        "iam": PolicyBinder(policies, Roles(clients.iam, settings), settings),
        "postgres": DedicatedServers(run),
    }
    stacks: list[Service] = [
        StackService(
            published=each,
            binders=binders,
            names=Names(settings.prefix),
            cloudformation=cloudformation,
            change_sets=change_sets,
            polls=polls,
            policies=policies,
            runtime=runtime,
        )
        for each in published.load(clients.s3, settings)
    ]
    return [*stacks, SharedServers(clients.parameters, settings.prefix, run)]


@cache
def _routes() -> Routes:
    return build(Settings.from_environment(os.environ), Clients.connect(), Runtime())


def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, Any]:
    logger.append_keys(function_request_id=context.aws_request_id)
    return _routes().resolve(event, context)
