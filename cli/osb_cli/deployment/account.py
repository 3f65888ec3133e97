"""What `osb doctor` asks of AWS itself, with the caller's own rights: the Lambda quota, and the alarms' topic."""

import json
from collections.abc import Callable
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from osb_cli.checks import Check
from osb_cli.deployment.concurrency import concurrency_warning
from osb_cli.deployment.stacks import find_stack, outputs_of

_QUOTA, _TOPIC = "lambda-quota", "alarm-topic"


def account_checks(aws: Callable[[str], Any], stack: str, api_url: str) -> list[Check]:
    try:
        outputs = outputs_of(find_stack(aws("cloudformation"), stack))
    except (BotoCoreError, ClientError):
        outputs = {}
    if "Options" not in outputs or outputs.get("ApiUrl") != api_url:
        unknown = f"Not checked: the platform's options cannot be read from the stack {stack}."
        return [Check(name, True, unknown, warning=True) for name in (_QUOTA, _TOPIC)]
    options = json.loads(outputs["Options"])
    reserved = options.get("workerConcurrency")
    short = concurrency_warning(aws("lambda"), reserved, reserved)
    room = short[0].upper() + short[1:] if short else "Busy workers leave room for the API."
    return [Check(_QUOTA, True, room, warning=bool(short)), _topic(aws("sns"), options.get("alarmTopicArn"))]


def _topic(sns: Any, arn: str | None) -> Check:
    remedy = "Run `osb deploy --alarm-topic-arn ARN`."
    if arn is None:
        return Check(_TOPIC, True, f"There is none, so alarms notify nobody. {remedy}", warning=True)
    try:
        attributes = sns.get_topic_attributes(TopicArn=arn)["Attributes"]
    except sns.exceptions.NotFoundException:
        return Check(_TOPIC, False, f"{arn} does not exist. {remedy}")
    except (BotoCoreError, ClientError) as error:
        return Check(_TOPIC, True, f"Not checked: {error}", warning=True)
    if attributes.get("KmsMasterKeyId") == "alias/aws/sns":
        return Check(_TOPIC, False, f"CloudWatch cannot publish to {arn} under alias/aws/sns. Use a key of your own.")
    if not int(attributes.get("SubscriptionsConfirmed", 0)):
        return Check(_TOPIC, False, f"{arn} has no confirmed subscription. Subscribe to it, and confirm.")
    return Check(_TOPIC, True, f"{arn} has subscribers.")
