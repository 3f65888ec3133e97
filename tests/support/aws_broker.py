"""The AWS broker's real handler over an AWS account in memory: called directly, or served on loopback."""

import base64
import json
import threading
from functools import cache
from urllib.parse import quote, urlencode

from osb_aws_broker import handler, names
from osb_aws_broker.offering import Offering
from osb_aws_broker.settings import Index, IndexEntry, Settings
from osb_infra.offerings import SHIPPED, compile_text
from osb_platform.broker import function_url
from tests.support.broker import PASSWORD, USERNAME, Reply
from tests.support.broker_server import Server
from tests.support.memory_aws.account import Account
from tests.support.memory_aws.errors import ACCOUNT, REGION

NAMES = names.Names.of_broker("osb-platform-aws-broker")
SETTINGS = Settings(
    prefix=NAMES.prefix,
    partition="aws",
    account=ACCOUNT,
    region=REGION,
    login_secret="login",
    template_bucket="templates",
    template_bucket_url=f"https://s3.{REGION}.amazonaws.com/templates",
    index_key="index.json",
    postgres_function="postgres",
)
HEADERS = {
    "Authorization": "Basic " + base64.b64encode(f"{USERNAME}:{PASSWORD}".encode()).decode(),
    "X-Broker-API-Version": "2.17",
}


@cache
def compiled(source):
    """The published template for a template's text."""
    return compile_text(source, "offering.yaml").template


def shipped(name, *edits):
    """The published template of a shipped offering, after replacing each pair's old text with its new text."""
    source = SHIPPED[name].read_text()
    for old, new in edits:
        assert old in source, old
        source = source.replace(old, new)
    return compiled(source)


class AwsBroker:
    def __init__(self, *templates, clock=None):
        self.aws = Account(clock)
        self.aws.secrets.values["login"] = {"username": USERNAME, "password": PASSWORD}
        self.aws.s3.buckets["templates"] = {}
        self.offerings, self._entries = {}, {}
        self.publish(*templates)

    def publish(self, *templates, settings=None):
        """Deploy the broker with these offerings, in place of any earlier versions of them."""
        for template in templates:
            offering = Offering.of_template(template)
            key, role = f"{offering.name}/{offering.digest}.json", f"arn:aws:iam::{ACCOUNT}:role/{offering.name}"
            self.aws.s3.put("templates", key, json.dumps(template).encode())
            self.offerings[offering.name] = offering
            self._entries[offering.name] = IndexEntry(template_key=key, role_arn=role, settings=settings or {})
        self.aws.s3.put("templates", "index.json", Index(offerings=self._entries.values()).model_dump_json().encode())
        self.restart()

    def restart(self):
        self._routes = handler.build(SETTINGS, self.aws.clients, self.aws.clock)

    def invoke(self, method, target, headers, body):
        """Send an HTTP request through the `lambda:` transport's event and result, and return its `HttpResponse`."""
        result = self._routes.resolve(function_url.event(method, target, headers, body), None)
        return function_url.response(json.dumps(result).encode(), 2**24)

    def request(self, method, path, body=None, headers=HEADERS, **query):
        target = quote(path) + (f"?{urlencode(query)}" if query else "")
        raw = body if isinstance(body, bytes | None) else json.dumps(body).encode()
        response = self.invoke(method, target, headers, raw)
        return Reply(response.status, json.loads(response.body), response.headers)


class ServedAwsBroker(AwsBroker):
    """The broker at `url`, with the login of `tests.support.broker`. Use it as a context manager.

    Each request moves AWS's clock on by `seconds_a_request`, and a step of a stack's operation takes 10.
    """

    seconds_a_request = 6

    def __enter__(self):
        self._lock = threading.Lock()  # Lambda gives a process one event at a time
        self._server = Server(self._respond).__enter__()
        self.url = self._server.url
        return self

    def __exit__(self, *_):
        self._server.__exit__()

    def _respond(self, method, target, headers, body):
        with self._lock:
            self.aws.wait(self.seconds_a_request)
            response = self.invoke(method, target, headers, body)
        return Reply(response.status, response.body, dict(response.headers))


class Instance:
    """The requests that a platform sends for one instance."""

    def __init__(self, broker, offering="queue", plan="standard", instance_id="orders", namespace="shop"):
        self.broker, self.offering, self.plan, self.id = broker, offering, plan, instance_id
        self.path = f"/v2/service_instances/{instance_id}"
        self.context = {"platform": "aws", "namespace": namespace}

    @property
    def ids(self):
        return {"service_id": names.service_id(self.offering), "plan_id": names.plan_id(self.offering, self.plan)}

    @property
    def stack(self):
        self.broker.aws.cloudformation.catch_up()
        return self.broker.aws.cloudformation.stacks.get(NAMES.stack(self.offering, self.id))

    def put(self, parameters=None, **fields):
        body = self.ids | {"organization_guid": "org", "space_guid": "space", "parameters": parameters}
        body |= {"context": self.context | {"instance_name": self.id}, **fields}
        return self.broker.request("PUT", self.path, body, accepts_incomplete="true")

    def patch(self, parameters=None, plan=None, version=None):
        body = {"service_id": self.ids["service_id"], "context": self.context, "parameters": parameters}
        body |= {
            "plan_id": plan and names.plan_id(self.offering, plan),
            "maintenance_info": version and {"version": version},
        }
        return self.broker.request("PATCH", self.path, body, accepts_incomplete="true")

    def delete(self):
        return self.broker.request("DELETE", self.path, accepts_incomplete="true", **self.ids)

    def get(self):
        return self.broker.request("GET", self.path, **self.ids)

    def poll(self, accepted):
        return self.broker.request(
            "GET", f"{self.path}/last_operation", operation=accepted.body["operation"], **self.ids
        )

    def finish(self, accepted):
        """Poll to the end, and return the last answer's body, or `gone` for a 410."""
        assert accepted.status == 202, accepted
        for _ in range(100):
            reply = self.poll(accepted)
            assert reply.status in (200, 410), reply
            if reply.body.get("state") != "in progress":
                return reply.body or "gone"
            self.broker.aws.wait(5)
        raise AssertionError(f"the operation never ended: {reply}")

    def create(self, **parameters):
        assert self.finish(self.put(parameters)) == {"state": "succeeded"}
        return self

    def update(self, parameters=None, **fields):
        assert self.finish(self.patch(parameters, **fields)) == {"state": "succeeded"}
        return self

    def bind(self, binding_id="app", namespace=None, predecessor=None, **parameters):
        body = self.ids | {
            "context": self.context,
            "bind_resource": {"namespace": namespace or self.context["namespace"]},
        }
        body |= {"parameters": parameters, "predecessor_binding_id": predecessor}
        return self.broker.request("PUT", f"{self.path}/service_bindings/{binding_id}", body)

    def get_binding(self, binding_id="app"):
        return self.broker.request("GET", f"{self.path}/service_bindings/{binding_id}", **self.ids)

    def unbind(self, binding_id="app"):
        return self.broker.request("DELETE", f"{self.path}/service_bindings/{binding_id}", **self.ids)
