"""Replacing bindings' credentials, and revoking the old ones."""

from collections.abc import Sequence

from osb_cli.client import Client, Failure
from osb_cli.documents import is_user_provided, key_of
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy, WaitResult, request_each, settle
from osb_platform.model.reasons import Reason
from osb_platform.model.views import BindingView

__all__ = ["retire", "rotate"]


def rotate(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    bindings: Sequence[BindingView],
    *,
    overlap_seconds: int | None = None,
) -> list[WaitResult]:
    """A rotation that fails is an error, although the binding may stay Ready with its old credentials."""
    for binding in filter(is_user_provided, bindings):
        way = "change the password at the service, and then update the instance"
        reporter.warn(f"{key_of(binding)} is user-provided, so a rotation revokes nothing; {way}")

    def request(binding: BindingView) -> BindingView:
        key = key_of(binding)
        return client.binding(key.namespace, key.name).rotate(overlap_seconds=overlap_seconds)

    return request_each(client, reporter, waiting, bindings, request, failing=[Reason.ROTATION_FAILED])


def retire(
    client: Client, reporter: Reporter, waiting: WaitPolicy, bindings: Sequence[BindingView]
) -> list[WaitResult]:
    if idle := [binding for binding in bindings if not binding.status.previous]:
        raise Failure(f"{key_of(idle[0])} has no old credentials to retire")
    keys = [key_of(binding) for binding in bindings]
    reporter.confirm("This revokes the old credentials; whatever still uses them stops working:", map(str, keys))
    return settle(client, reporter, waiting, [client.binding(key.namespace, key.name).retire() for key in keys])
