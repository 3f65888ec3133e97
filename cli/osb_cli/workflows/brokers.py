"""Registers or edits a broker together with its secrets. No secret is stored for a spec that the API would refuse."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from osb_cli.client import Client, Failure
from osb_cli.documents import editable, key_of
from osb_cli.inputs.migration.transfer import secret_names
from osb_cli.workflows import consent
from osb_cli.workflows.edit import find_identical, merge_patch
from osb_cli.workflows.input_secrets import stored_value, title_of, users_of
from osb_cli.workflows.reporter import Reporter
from osb_cli.workflows.wait import WaitPolicy, WaitResult, settle
from osb_platform.model.names import Key, Phase
from osb_platform.model.views import Document

__all__ = ["SecretSource", "add_broker", "update_broker"]

SecretSource = Callable[[], Mapping[str, Mapping[str, Any]]]
"""Returns the secrets' values by name. It is called after the spec is validated, so it may prompt for a password."""


def add_broker(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    key: Key,
    spec: dict[str, Any],
    labels: Mapping[str, str],
    secrets: SecretSource,
) -> list[WaitResult]:
    broker = client.broker(key.name, namespace=key.namespace or None)
    existing = find_identical(broker, spec, labels)
    planned = consent.plan(broker.sync if existing else partial(broker.put, spec, labels=labels, if_absent=True))
    consent.ask(reporter, [planned])
    # Repeating `add` may correct a login that does not work. Replacing a working login needs an update.
    values, replace = secrets(), not existing or existing.status.phase is not Phase.READY
    if replace:
        _ask_to_overwrite(client, reporter, key, values, own=_secrets(existing) if existing else ())
    _store(client, reporter, key, values, replace)
    return settle(client, reporter, waiting, [planned.send()])


def update_broker(
    client: Client,
    reporter: Reporter,
    waiting: WaitPolicy,
    key: Key,
    spec: dict[str, Any],
    labels: Mapping[str, str],
    secrets: SecretSource,
    *,
    unset: Sequence[str] = (),
    confirm: bool = False,
) -> list[WaitResult]:
    """Update a broker. `confirm` skips the check that the new URL leads to the broker that has the instances."""
    broker = client.broker(key.name, namespace=key.namespace or None)
    write = partial(broker.patch, **merge_patch(broker, spec, labels, unset), confirm=confirm)
    return edit_broker(client, reporter, waiting, key, write, secrets)


def edit_broker(
    client: Client, reporter: Reporter, waiting: WaitPolicy, key: Key, write: consent.Write[Any], secrets: SecretSource
) -> list[WaitResult]:
    """Send a broker's `put` or `patch`, with its secrets."""
    broker = client.broker(key.name, namespace=key.namespace or None)
    planned = consent.plan(write)
    consent.ask(reporter, [planned])
    if values := secrets():
        _ask_to_overwrite(client, reporter, key, values, own=_secrets(broker.get()))
    _store(client, reporter, key, values, replace=True)
    edited = planned.send()
    # A new secret value under the same name does not change the spec, so nothing else would test it.
    return settle(client, reporter, waiting, [consent.send(reporter, broker.retry) if values else edited])


def name_kept_secrets(client: Client, reporter: Reporter, removed: Sequence[Document]) -> None:
    """Name the secrets that only these brokers used. They are kept, as one may be the only copy of a password."""
    gone = set(map(key_of, removed))
    for namespace, name in sorted({(one.metadata.namespace or "", name) for one in removed for name in _secrets(one)}):
        if gone.issuperset(map(key_of, users_of(client, reporter, namespace or None, name))):
            word = f"{namespace}/secret/{name}" if namespace else f"global-secret/{name}"
            reporter.note(f"The {title_of(namespace, name)} is kept. To delete it, run `osb secret remove {word}`.")


def _secrets(broker: Document) -> set[str]:
    return set(secret_names(editable(broker)["spec"]))


def _ask_to_overwrite(
    client: Client, reporter: Reporter, broker: Key, values: Mapping[str, Mapping[str, Any]], own: Collection[str]
) -> None:
    """Get consent before a new login replaces the value of any secret but one that this broker alone uses."""
    namespace, lines = broker.namespace or None, []
    for name, value in values.items():
        if _holds_another_value(client, namespace, name, value):
            title, users = title_of(namespace, name), map(key_of, users_of(client, reporter, namespace, name))
            shared = [f"{title}, which {key} uses too" for key in users if key != broker]
            lines += shared if shared or name in own else [f"{title}, which holds another value"]
    if lines:
        reporter.confirm("This overwrites:", lines)


def _holds_another_value(client: Client, namespace: str | None, name: str, value: Mapping[str, Any]) -> bool:
    try:
        return stored_value(client, namespace, name) not in (None, value)
    except Failure:  # it is not JSON, or the caller may only write it
        return True


def _store(
    client: Client, reporter: Reporter, broker: Key, values: Mapping[str, Mapping[str, Any]], replace: bool
) -> None:
    for name, value in values.items():
        client.put_secret(broker.namespace or None, name, value, replace=replace)
        reporter.note(f"Stored the secret {name}.")
