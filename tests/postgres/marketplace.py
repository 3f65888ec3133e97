"""The real platform and both of the broker's functions in this process, in front of a real server."""

import json

from osb_aws_broker.postgres.handler import PostgresFunction
from osb_aws_broker.postgres.server import Listing, listings_path, secret_name
from tests.aws_broker.stage import AwsStage
from tests.postgres.driving import Secrets
from tests.support.aws_broker import SETTINGS, AwsBroker
from tests.support.memory_aws.account import Clock


class PostgresBroker(AwsBroker):
    def __init__(self, *templates, clock=None):
        self.secrets, self.jobs = Secrets(), []
        super().__init__(*templates, clock=clock)
        self.secrets["login"] = json.dumps(self.aws.secrets.values["login"])

    def restart(self):
        function = PostgresFunction(SETTINGS, self.secrets, self.aws.clock)

        def handle(event):
            self.jobs.append(event["job"])
            return function(event)

        self.aws.functions.handlers[SETTINGS.postgres_function] = handle
        super().restart()

    def add(self, server):
        self.secrets[secret_name(SETTINGS.prefix, server.name)] = server.model_dump_json()
        listing = Listing(name=server.name, description="A database", url="")
        self.aws.parameters.values[f"{listings_path(SETTINGS.prefix)}/{server.name}"] = listing.model_dump_json()


class PostgresStage(AwsStage):
    def __init__(self, *servers):
        super().__init__()
        self.aws_broker = PostgresBroker(clock=Clock(self.clock.now))
        self.aws = self.aws_broker.aws
        for server in servers:
            self.aws_broker.add(server)
        self.ok("POST", "/brokers/main/sync")
        self.run(1)

    def database(self, name="orders", plan="main", **spec):
        return self.instance(name, offering="postgres", plan=plan).create(**spec)

    @property
    def health(self):
        return self.ok("GET", "/brokers/main").status.health
