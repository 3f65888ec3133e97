"""The worker's part for a broker: fetch its catalog and write what changed, or remove it."""

import hashlib
from dataclasses import replace

from osb_platform.broker import answers
from osb_platform.broker.client import Reply, catalog_request
from osb_platform.broker.redaction import Redactor
from osb_platform.catalog import diffing, parsing
from osb_platform.engine.invocation import Invocation
from osb_platform.engine.services import Services
from osb_platform.lifecycle import events, relist
from osb_platform.lifecycle.outcomes import explain
from osb_platform.lifecycle.relist import Duty, Listed, Unlisted
from osb_platform.model import jsontext, limits
from osb_platform.model.catalog import Catalog
from osb_platform.model.names import Key
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Note, Validator
from osb_platform.store import codec
from osb_platform.store.records import Change
from osb_platform.store.table import ConflictError, UnavailableError


def tend(services: Services, key: Key, invocation: Invocation) -> None:
    """One relist to an invocation, which leaves it the time that the largest catalog needs."""
    outcome: Listed | Unlisted | None = None
    while True:
        try:
            stored, moment = services.records.find(Broker, key), services.moment()
            if stored is None:
                return
            if outcome:
                if stored.lease == invocation.lease:
                    _save(services, stored, relist.apply(stored, outcome, moment))
                return
            broker, duty = relist.decide(stored, moment, invocation.lease)
            broker = _save(services, stored, broker) if broker != stored else stored
            if duty is Duty.RELIST:
                outcome = _list(services, broker, stored.validator)
                continue
            if duty is Duty.REMOVE:
                services.catalogs.erase(key)
                removal = Change(before=broker, after=broker, remove=True, events=events.of_removal(broker, broker))
                services.records.save(removal, services.moment())
            return
        except (ConflictError, UnavailableError) as error:
            invocation.try_again(error, has_outcome=outcome is not None)


def _save(services: Services, stored: Broker, broker: Broker) -> Broker:
    change = Change(before=stored, after=broker, events=events.of_work(stored, broker))
    return services.records.save(change, services.moment())[0]


def _list(services: Services, broker: Broker, validator: Validator | None) -> Listed | Unlisted:
    if validator and validator.spec_digest != relist.spec_digest(broker):
        validator = None
    outcome = _fetch(services, broker, validator)
    if isinstance(outcome, Unlisted) and outcome.note.reason is not Reason.BROKER_SATURATED:
        services.telemetry.measure("BrokerDown")
    return outcome


def _fetch(services: Services, broker: Broker, validator: Validator | None) -> Listed | Unlisted:
    reply = services.ask(broker, catalog_request(validator.etag if validator else None))
    if not isinstance(reply, Reply):
        return Unlisted(reply.note, validator)
    response, redactor = reply.response, Redactor(lambda: reply.secrets)
    if response.status == 304 and validator:
        return relist.as_stored(broker, validator)
    if response.status != 200:
        now = services.runtime.now()
        answer = answers.read(response, answers.About.OTHER, redactor, request_id=reply.request_id, now=now).answer
        return Unlisted(explain(answer), validator, answer.retry_after)
    try:
        if response.fault:
            raise parsing.InvalidCatalogError(response.fault)
        listed = _store(services, broker, parsing.parse(jsontext.loads(response.body), broker.key))
    except (jsontext.UnreadableError, parsing.InvalidCatalogError) as error:
        why = f"it is not JSON ({error})" if isinstance(error, jsontext.UnreadableError) else str(error)
        message = redactor.text(f"The catalog is refused: {why}.", limits.MESSAGE_CHARACTERS)
        return Unlisted(Note(Reason.INVALID_CATALOG, message), validator)
    etag = response.headers.get("etag", "")
    usable = 0 < len(etag) <= 1024 and etag.isascii() and etag.isprintable()
    return replace(listed, validator=Validator(etag, relist.spec_digest(broker)) if usable else None)


def _store(services: Services, broker: Broker, offered: Catalog) -> Listed:
    catalogs, catalog = services.catalogs, diffing.restrict(offered, broker.spec.catalog_restrictions)
    plans = diffing.changed_plans(catalogs.plans(broker.key), catalog)
    catalogs.write(list(diffing.changed_offerings(catalogs.offerings_of(broker.key), catalog)), plans)
    digest = hashlib.sha256()
    for entries in (catalog.offerings, catalog.plans):
        for entry in sorted(entries, key=lambda entry: entry.id):
            digest.update(codec.encode(entry).encode())
    return Listed(
        validator=None,
        catalog_digest=digest.hexdigest(),
        offerings=len(catalog.offerings),
        plans=len(catalog.plans),
        warnings=catalog.warnings,
    )
