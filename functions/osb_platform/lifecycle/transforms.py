"""`secretTransforms`: from the broker's credentials to what the application wants to read."""

from collections.abc import Mapping, Sequence

import jmespath
from jmespath.exceptions import JMESPathError

from osb_platform.model.specs import Add, JsonObject, SecretTransform


class TransformError(Exception):
    """The message never holds a value."""


def check_path(path: str) -> None:
    try:
        jmespath.compile(path)
    except (JMESPathError, RecursionError):
        raise TransformError("is not a JMESPath expression") from None


def transform(
    credentials: JsonObject, steps: Sequence[SecretTransform], inputs: Mapping[str, JsonObject]
) -> JsonObject:
    """Each step sees the result of the one before. Renaming or removing a key that is not there does nothing."""
    result = dict(credentials)
    for step in steps:
        if step.rename and step.rename.source in result:
            result[step.rename.to] = result.pop(step.rename.source)
        elif step.add:
            result[step.add.key] = _value(step.add, dict(result))
        elif step.add_from:
            result |= inputs[step.add_from.secret]
        elif step.remove:
            result.pop(step.remove.key, None)
    return result


def _value(add: Add, credentials: JsonObject) -> object:
    if add.path is None:
        return add.value
    try:
        value = jmespath.search(add.path, credentials)
    except (JMESPathError, ArithmeticError, TypeError, ValueError, RecursionError):
        raise TransformError(f"the path {add.path} for {add.key} does not fit the credentials") from None
    if value is None:
        raise TransformError(f"the path {add.path} for {add.key} finds nothing in the credentials")
    return value
