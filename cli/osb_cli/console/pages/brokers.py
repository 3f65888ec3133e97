"""The form that registers or edits a broker, with its login."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from starlette.responses import Response

from osb_cli.console import addresses
from osb_cli.console.consent import PageReporter
from osb_cli.console.form_page import FormPage, FormResult, InvalidInput, Part, invalid
from osb_cli.console.forms import messages, prefill
from osb_cli.console.forms.draft import BLANK, plain
from osb_cli.console.forms.settings import LABELS, broker_schema
from osb_cli.console.forms.shape import Shape
from osb_cli.console.known_secrets import secret_names
from osb_cli.console.visit import Visit
from osb_cli.documents import editable
from osb_cli.workflows import brokers, consent
from osb_cli.workflows.wait import WaitPolicy
from osb_platform.model.names import Key, Kind
from osb_platform.model.views import BrokerView, FieldError
from osb_platform.support.input_errors import dotted

_SPEC, _LABELS = "spec", "metadata.labels"
_LOGIN, _CERTIFICATE, _SAME_BROKER = "login", "clientCertificate", "isSameBroker"


def _text(title: str, description: str = "", **keywords: str) -> dict[str, Any]:
    return {"type": "string", "title": title, "description": description, **keywords}


def _group(title: str, required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    properties = required | (optional or {})
    closed = {"additionalProperties": False, "x-plain": True}
    return {"type": "object", "title": title, "properties": properties, "required": list(required), **closed}


_PEM = "application/x-pem-file"
_LOGINS = [
    _group("Username and password", {"username": _text("Username"), "password": _text("Password", format="password")}),
    _group("Bearer token", {"token": _text("Token", format="password")}),
    _group(
        "OAuth 2 client credentials",
        {
            "tokenUrl": _text("Token URL"),
            "clientId": _text("Client id"),
            "clientSecret": _text("Client secret", format="password"),
        },
        {
            "scope": _text("Scopes", "With spaces between them."),
            "audience": _text("Audience", "Only if the token server requires one."),
            "resource": _text("Resource", "Only if the token server requires one."),
        },
    ),
]
_NEW_CERTIFICATE = _group(
    "New client certificate",
    {
        "certificate": _text("Certificate", "For mutual TLS, as PEM.", contentMediaType=_PEM),
        "privateKey": _text("Private key", "As PEM.", format="password", contentMediaType=_PEM),
    },
)
_CONFIRMATION = {
    "type": "boolean",
    "default": False,
    "title": "Trust the URL without a check",
    "description": "After a change of URL, the platform sends nothing until it finds one of the broker's instances "
    "there. Choose Yes only if you are sure that this is the same broker, and not a copy such as a staging one.",
}


def _schema(visit: Visit, current: BrokerView | None) -> dict[str, Any]:
    schema = broker_schema(is_global=not visit.namespace, secrets=secret_names(visit))
    settings, stored = dict(schema["properties"]), current and current.spec.auth_secret
    login = {"title": "Login", "oneOf": _LOGINS, "x-plain": True, "description": "It is stored in a secret."}
    login["x-blank"] = f"Keep the one in the secret {stored}" if stored else "None, or a stored one"
    first = {"url": settings.pop("url"), _LOGIN: login}
    rare = {"authSecret": settings.pop("authSecret"), _CERTIFICATE: _NEW_CERTIFICATE, **settings}
    rare |= {_SAME_BROKER: _CONFIRMATION} if current else {}
    properties = first | {name: one | {"x-rare": True} for name, one in rare.items()}
    return schema | {"properties": properties, "required": ["url"]}


def with_hidden_defaults(visit: Visit, broker: BrokerView) -> BrokerView:
    """Return the broker with a placeholder for each password among its default parameters."""
    hidden = visit.request.state.hidden
    defaults = {
        plans: prefill.without_passwords(values, [Shape.of(None)], hidden)
        for plans, values in broker.spec.default_parameters.items()
    }
    return broker.model_copy(update={"spec": broker.spec.model_copy(update={"default_parameters": defaults})})


class _BrokerForm(FormPage):
    template = "broker.html"

    def __init__(self, visit: Visit, current: BrokerView | None) -> None:
        self._current, saved = current, None
        if current:
            created = f"{current.metadata.created_at:%Y-%m-%d %H:%M:%S}"
            saved = {
                _SPEC: editable(with_hidden_defaults(visit, current))["spec"],
                _LABELS: current.metadata.labels,
                "The time of its creation": created,
            }
        parts = [Part(_SPEC, "Broker", Shape.of(_schema(visit, current))), Part(_LABELS, "Labels", Shape.of(LABELS))]
        super().__init__(visit, current.metadata.name if current else None, parts, saved)
        self._key = Key(Kind.BROKER, visit.namespace or "", self.name)

    def _missing_secrets(self) -> Iterator[FieldError]:
        """The API never sees a login or a certificate, so it cannot say what they lack."""
        for place in prefill.places(self.draft, _SPEC, self.parts[0].shape):
            if place.path[1:] in ((_LOGIN,), (_CERTIFICATE,)):
                given = plain(place.value)
                is_chosen = self.draft.views.get(("pick0", place.path), "").isdecimal()
                if given is not BLANK and not (isinstance(given, dict) and place.shape.required):
                    yield FieldError(field=dotted(place.path), message="Fill in the fields of one kind of login.")
                elif given is not BLANK or is_chosen:
                    for name in sorted(place.shape.required - set(() if given is BLANK else given)):
                        yield FieldError(field=dotted((*place.path, name)), message=messages.REQUIRED)

    def _request(self) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any], bool]:
        """Return the spec, the labels, the secrets to store by name, and whether the URL is confirmed."""
        self.require_name()
        spec, labels, secrets = self.draft.value(_SPEC), self.draft.value(_LABELS), {}
        for part, value in (
            (_SPEC, spec),
            (_LABELS, labels),
            (f"{_SPEC}.tls", isinstance(spec, dict) and spec.get("tls", {})),
        ):
            if not isinstance(value, dict):
                raise invalid(part, "Write an object.")
        if errors := list(self._missing_secrets()):
            raise InvalidInput(errors)
        # Other brokers may share the secret that this one uses now, so a new login gets a secret of its own.
        if login := spec.pop(_LOGIN, None):
            spec["authSecret"] = f"{self.name}.auth"
            secrets[spec["authSecret"]] = self.hidden.reveal(login)
        if certificate := spec.pop(_CERTIFICATE, None):
            spec.setdefault("tls", {})["clientCertSecret"] = f"{self.name}.tls"
            secrets[f"{self.name}.tls"] = self.hidden.reveal(certificate)
        is_confirmed = spec.pop(_SAME_BROKER, False) is True
        return self.hidden.reveal(spec), labels, secrets, is_confirmed

    def _write(self, spec: dict[str, Any], labels: dict[str, Any], confirm: bool) -> Callable[..., BrokerView]:
        put, current = self.visit.client.broker(self.name, namespace=self.visit.namespace).put, self._current
        return partial(put, spec, labels=labels, if_unchanged=current, if_absent=not current, confirm=confirm)

    def check(self) -> FormResult:
        spec, labels, _, confirm = self._request()
        return FormResult(passed=True, losses=consent.LossList([consent.plan(self._write(spec, labels, confirm))]))

    def send(self, reporter: PageReporter) -> str:
        (spec, labels, secrets, confirm), client = self._request(), self.visit.client
        if self._current:
            write = self._write(spec, labels, confirm)
            brokers.edit_broker(client, reporter, WaitPolicy(wait=False), self._key, write, lambda: secrets)
        else:
            brokers.add_broker(client, reporter, WaitPolicy(wait=False), self._key, spec, labels, lambda: secrets)
        self.visit.connection.secrets_written |= {(self.visit.namespace, name): True for name in secrets}
        return addresses.resource(self._key)

    def page_values(self, result: FormResult) -> dict[str, Any]:
        back = addresses.resource(self._key) if self._current else addresses.section(self.visit.namespace, "brokers")
        return {"is_new": self.is_new, "back": back}


def register(visit: Visit) -> Response:
    return _BrokerForm(visit, None).respond()


def edit(visit: Visit) -> Response:
    key = visit.key(Kind.BROKER)
    return _BrokerForm(visit, visit.client.broker(key.name, namespace=visit.namespace).get()).respond()
