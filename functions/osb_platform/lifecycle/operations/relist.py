"""Reconciles a broker's record: fetches the catalog when the spec changes, on request, and on a schedule."""

from dataclasses import replace
from enum import Enum, auto

from osb_platform.lifecycle import pacing, schedule
from osb_platform.lifecycle.context import Moment
from osb_platform.model.names import Key, Phase
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Broker, Condition, Lease, Login, Validator, Wake
from osb_platform.support.frozen import Frozen
from osb_platform.support.jsontext import digest

_LONGEST_BACKOFF = 300
"""A corrected password, or a broker that has recovered, is noticed within this many seconds."""
_REFUSALS = (Reason.UNAUTHORIZED, Reason.REJECTED, Reason.SECRET_UNAVAILABLE)


class Duty(Enum):
    NONE = auto()
    RELIST = auto()
    REMOVE = auto()


class Listed(Frozen, kw_only=True):
    """The stored catalog now matches the broker's."""

    validator: Validator | None
    catalog_digest: str
    offerings: int
    plans: int
    warnings: tuple[str, ...]
    url: str
    """The URL that the catalog came from."""
    login: Login | None = None


class Unlisted(Frozen):
    """The catalog could not be fetched or stored."""

    note: Condition
    validator: Validator | None
    """The stored ETag, which is still valid if nothing was written."""
    retry_after: float | None = None
    login: Login | None = None


def spec_digest(broker: Broker) -> str:
    """Return a digest of the spec fields that affect the stored catalog."""
    spec = broker.spec
    restrictions, defaulted = spec.catalog_restrictions.model_dump(), sorted(spec.default_parameters)
    return digest([spec.url, spec.auth_secret, spec.api_version, restrictions, defaulted])


def as_stored(broker: Broker, validator: Validator) -> Listed:
    return Listed(
        validator=validator,
        catalog_digest=broker.catalog_digest,
        offerings=broker.offerings,
        plans=broker.plans,
        warnings=broker.warnings,
        url=broker.spec.url,
    )


def login_change(key: Key, old: Login, new: Login) -> str:
    if old.secret != new.secret:
        scope = f" -n {key.namespace}" if key.namespace else ""
        undo = f"osb broker update {key.name}{scope} --auth-secret {old.secret.rpartition('/')[2]}"
    else:
        move = f"--version-stage AWSCURRENT --move-to-version-id {old.version} --remove-from-version-id {new.version}"
        undo = f"aws secretsmanager update-secret-version-stage --secret-id {new.secret} {move}"
    return f"The login has changed. To go back: `{undo}`"


def mismatch(broker: Broker, why: str) -> Condition:
    return Condition(
        Reason.CATALOG_MISMATCH,
        f"The new URL {broker.spec.url} may lead to another broker than {broker.verified_url} did: {why}. "
        "No operation is sent there, and the stored catalog stays. Correct the URL, or confirm it if it is right.",
    )


def requested(broker: Broker, moment: Moment) -> Broker:
    """Request a relist on the platform's own behalf, without raising the generation."""
    return schedule.wake_now(replace(broker, relist_at=moment.now), moment)


def decide(broker: Broker, moment: Moment, lease: Lease) -> tuple[Broker, Duty]:
    held = broker.lease
    if held and held.holder != lease.holder and held.until > moment.now:
        return broker, Duty.NONE
    fresh = broker.observed_generation != broker.generation
    if not (held or fresh or broker.deletion or (broker.relist_at is not None and broker.relist_at <= moment.now)):
        return _resting(broker), Duty.NONE
    # Clear the ETag until the catalog is fully stored, so that a worker that dies halfway is not followed by a 304.
    broker = replace(
        broker,
        lease=lease,
        wake=replace(broker.wake or Wake(due=0), due=lease.until + schedule.GRACE),
        observed_generation=broker.generation,
        relist_at=None,
        validator=None,
    )
    if broker.deletion:
        return broker, Duty.REMOVE
    if fresh:
        phase = Phase.CREATING if broker.synced_at is None else Phase.UPDATING
        broker = replace(broker, phase=phase, note=Condition(Reason.REQUESTING, "Fetching the catalog."), failures=0)
    return broker, Duty.RELIST


def _resting(broker: Broker) -> Broker:
    return replace(broker, wake=None if broker.relist_at is None else Wake(due=broker.relist_at))


def apply(broker: Broker, outcome: Listed | Unlisted, moment: Moment) -> Broker:
    """Record the outcome.

    A relist that was requested during the lease could not start, so the broker is woken again.
    """
    asked = broker.relist_at is not None or broker.observed_generation != broker.generation
    broker = _recorded(broker, outcome, moment)
    return schedule.wake_now(broker, moment) if asked else _resting(broker)


def _recorded(broker: Broker, outcome: Listed | Unlisted, moment: Moment) -> Broker:
    now, spec = moment.now, broker.spec
    broker = replace(broker, lease=None, validator=outcome.validator, login=outcome.login or broker.login)
    if isinstance(outcome, Unlisted):
        failures = broker.failures + 1
        seconds = pacing.no_sooner_than(outcome.retry_after, min(pacing.backoff(failures, moment), _LONGEST_BACKOFF))
        broker = replace(broker, failures=failures, relist_at=broker.relist_at or now + seconds)
        keeps_status = broker.deletion is not None or outcome.note.reason is Reason.BROKER_SATURATED
        condition, working = outcome.note, broker.working_login
        if working and outcome.login not in (None, working) and condition.reason in _REFUSALS:
            assert outcome.login is not None
            condition = Condition(
                condition.reason, f"{condition.message.rstrip('.')}. {login_change(broker.key, working, outcome.login)}"
            )
        return broker if keeps_status else replace(broker, phase=Phase.FAILED, note=condition)
    scheduled = now + spec.relist_seconds if spec.relist_seconds and not spec.paused else None
    broker = replace(
        broker,
        failures=0,
        synced_at=now,
        verified_url=outcome.url if outcome.url == spec.url else broker.verified_url,
        working_login=outcome.login,
        relist_at=broker.relist_at or scheduled,
        catalog_digest=outcome.catalog_digest,
        offerings=outcome.offerings,
        plans=outcome.plans,
        warnings=outcome.warnings,
    )
    ready = Condition(Reason.READY, "The catalog is in sync.")
    return broker if broker.deletion else replace(broker, phase=Phase.READY, note=ready)
