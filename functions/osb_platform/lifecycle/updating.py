"""Update of an instance. It is never mitigated, and its failure leaves the applied plan and parameters as they were."""

from dataclasses import replace

from osb_platform.lifecycle import attempts
from osb_platform.lifecycle.outcomes import Answer, Exchange, Silence, State, Verdict, explain, judge
from osb_platform.lifecycle.surroundings import Surroundings
from osb_platform.model.operation import Operation
from osb_platform.model.record import Note
from osb_platform.model.remote import Remote
from osb_platform.model.resource import Resource

MOST_SERVER_ERRORS = 3


def answered(record: Resource, op: Operation, current: Remote, exchange: Exchange, around: Surroundings) -> Resource:
    op, verdict, note = attempts.sent(op, exchange, around), judge(exchange), explain(exchange)
    if isinstance(exchange, Silence) or verdict is Verdict.BROKEN:
        current = replace(current, dirty=True)
    if isinstance(exchange, Answer):
        if verdict is Verdict.OK:
            return _applied(record, replace(op, details=exchange.details), current)
        if verdict is Verdict.ACCEPTED:
            return replace(record, operation=attempts.start_polling(op, exchange, around))
        current = replace(current, usable=current.usable and exchange.instance_usable)
        op = replace(op, server_errors=op.server_errors + (exchange.status >= 500))
        passing = verdict is Verdict.BUSY or (exchange.status >= 500 and op.server_errors < MOST_SERVER_ERRORS)
        if not (passing and exchange.update_repeatable):
            return fail(record, op, current, note)
    op = attempts.back_off(op, note, around, exchange)
    if attempts.overdue(op, around):
        return fail(record, op, current, attempts.timed_out(op))
    return replace(record, operation=op, current=current)


def polled(record: Resource, op: Operation, current: Remote, exchange: Exchange, around: Surroundings) -> Resource:
    state = attempts.final_state(exchange)
    if state is State.SUCCEEDED:
        return _applied(record, op, current)
    if state is State.FAILED and isinstance(exchange, Answer):
        current = replace(current, usable=current.usable and exchange.instance_usable)
        return fail(record, op, current, attempts.failed_poll(exchange))
    op = attempts.keep_polling(op, exchange, around)
    if attempts.overdue(op, around):
        return fail(record, op, current, attempts.timed_out(op))
    return replace(record, operation=op)


def _applied(record: Resource, op: Operation, current: Remote) -> Resource:
    assert op.request is not None
    current = replace(
        current,
        address=replace(current.address, plan_id=op.request.body["plan_id"]),
        details=attempts.merged(current.details, op.details),
        parameters_digest=op.request.parameters_digest,
        origin=op.request.origin,
        inputs=op.request.inputs or current.inputs,
        maintenance_version=op.request.maintenance_version,
        dirty=False,
        usable=True,
    )
    return replace(record, operation=None, current=current, drift=None)


def fail(record: Resource, op: Operation, current: Remote, note: Note) -> Resource:
    upgrade = op.request is not None and op.request.upgrade
    current = replace(current, dirty=current.dirty or op.attempts > 0)
    return replace(record, operation=None, current=current, failure=note, failed_upgrade=upgrade)
