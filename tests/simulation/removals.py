"""Each function removes one safeguard from the platform, with the `monkeypatch` that it is given."""

from dataclasses import replace

from osb_platform.api import admission, losses, quotas
from osb_platform.catalog import resets
from osb_platform.engine import input_checks, redaction_sources, worker
from osb_platform.engine.gate_session import GateSession
from osb_platform.engine.invocation import Invocation
from osb_platform.engine.redaction_sources import RedactionSources
from osb_platform.engine.spot_checks import SpotChecks
from osb_platform.lifecycle import decide
from osb_platform.lifecycle.edits import cascade, intents, timers
from osb_platform.lifecycle.gate import queueing
from osb_platform.lifecycle.operations import drift, retiring, roster, update
from osb_platform.lifecycle.operations.create import BindRules, CreateRules
from osb_platform.lifecycle.operations.delete import DeprovisionRules
from osb_platform.lifecycle.outcomes import InputsCompared, Intact
from osb_platform.lifecycle.schedule import Act
from osb_platform.lifecycle.secrets import secret
from osb_platform.lifecycle.transitions import On
from osb_platform.model.external import InputSecret
from osb_platform.model.operation import Effect
from osb_platform.model.reasons import Reason
from osb_platform.model.record import Condition
from osb_platform.protocol import exchanges
from osb_platform.protocol.exchanges import NotSent
from osb_platform.store import counts
from osb_platform.store.binding_secret import StableSecret, _Holder
from osb_platform.store.credentials import Credentials
from osb_platform.store.gate import parking_writes
from osb_platform.store.table import Put
from osb_platform.store.vault import PolicyResult, SecretsManagerVault
from tests.simulation import history


def without_the_lease(patch):
    begin = Invocation.begin
    patch.setattr(Invocation, "begin", lambda *a: replace(run := begin(*a), lease=replace(run.lease, until=0)))


def without_counting_a_change_of_plan(patch):
    counted = counts.counted
    patch.setattr(counts, "counted", lambda instance: instance if instance.counted_as else counted(instance))


def without_serialized_admissions(patch):
    admit = quotas.admit_to_plan
    patch.setattr(quotas, "admit_to_plan", lambda *a, **k: admit(*a, **k)[:0])


def without_the_lock(patch):
    patch.setattr(roster, "lock_holder", lambda *_, **__: None)


def without_sticky_doubt(patch):
    patch.setattr(CreateRules, "give_up", lambda rules, note: rules.fail(note, _ending(rules)))


def _ending(rules):
    return On.REJECTED if rules.op.step.name in ("prepare", "send") else On.ORPHANED


def without_the_generation_rule(patch):
    """Service Catalog's mistake: an operation that completes marks the newest generation as observed."""
    apply = worker.apply

    def swallowing(*arguments):
        record = apply(*arguments)
        return record if record.operation else replace(record, observed_generation=record.generation)

    patch.setattr(worker, "apply", swallowing)


def without_the_confirmed_410(patch):
    patch.setattr(retiring, "gone", lambda record, op, _: retiring.forget(record, op.address))


def without_the_sweeper(patch):
    patch.setattr(history.World, "invoke_sweeper", lambda *_: None)


def without_the_look_for_kept_credentials(patch):
    patch.setattr(Credentials, "recall", lambda *_: None)


def without_the_choice_of_changed_parameters(patch):
    patch.setattr(update, "for_update", lambda changes, wanted, *_: wanted)


def without_defaults_for_unset_parameters(patch):
    patch.setattr(resets, "for_removed", lambda *_: resets.Resets())


def without_the_look_at_input_secrets(patch):
    patch.setattr(input_checks, "compare", lambda _, record: InputsCompared(record.current.inputs, None))


def without_the_parameters_in_doubt(patch):
    patch.setattr(
        update.UpdateRules,
        "_mark_uncertain",
        lambda rules: rules.set_current(replace(rules.current, uncertain_update=True)),
    )


def without_doubt_behind_a_gateway(patch):
    patch.setattr(exchanges, "may_land_late", lambda exchange: getattr(exchange, "status", 504) == 504)


def without_patience_for_lagging_reads(patch):
    patch.setattr(secret, "reads_may_lag", lambda *_: False)


def without_the_search_for_refused_readers(patch):
    share = SecretsManagerVault.set_readers
    patch.setattr(
        SecretsManagerVault,
        "set_readers",
        lambda *a: PolicyResult.DONE if (result := share(*a)) is PolicyResult.REFUSED else result,
    )


def without_the_daily_look_at_the_secret(patch):
    patch.setattr(Credentials, "audit", lambda _, binding, *more: Intact(None, binding.readers.refused))


def without_the_check_of_a_new_url(patch):
    patch.setattr(SpotChecks, "mismatch", lambda *_: None)


def without_withdrawing_a_claim(patch):
    patch.setattr(decide, "_withdraw_outdated_claim", lambda record, _: record)


def without_the_last_check_before_sending(patch):
    for rules in (BindRules, update.UpdateRules):
        patch.setattr(rules, "precondition_failure", lambda *_: None)


def without_the_wait_for_an_earlier_secret(patch):
    patch.setattr(StableSecret, "_holder", lambda _: _Holder.THIS_BINDING)


def with_a_second_pass_of_the_transforms(patch):
    patch.setattr(secret, "steps_to_apply", lambda binding: binding.spec.secret_transforms)


def without_redacting_other_namespaces(patch):
    patch.setattr(RedactionSources, "others", lambda *_, **__: [])


def without_withholding_until_a_secret_is_replaced(patch):
    patch.setattr(redaction_sources, "BEING_REPLACED", None)


def without_withholding_for_a_value_left_at_the_broker(patch):
    patch.setattr(InputSecret, "has_any", lambda *_: False)


def without_waiting_for_a_late_update_before_a_deprovision(patch):
    patch.delattr(DeprovisionRules, "begin")


def without_deleting_guests_on_an_unshare(patch):
    patch.setattr(intents, "unshare", lambda old, new, cascade: new)


def without_following_an_update_of_what_is_provided(patch):
    patch.setattr(cascade, "is_outdated", lambda *_: False)


def with_a_time_to_live_that_ignores_protection(patch):
    patch.setattr(timers, "is_protected", lambda _: False)


def with_a_timer_that_waits_for_the_protection_to_go(patch):
    fire_if_due = timers.fire_if_due
    patch.setattr(timers, "spend_if_protected", lambda instance, _: instance)
    patch.setattr(timers, "fire_if_due", lambda one, now: one if timers.is_protected(one) else fire_if_due(one, now))
    patch.setattr(losses, "_timer", timers.due_at)


def without_the_check_of_the_token(patch):
    patch.setattr(losses.Losses, "require_token", lambda *_: None)


def without_the_owner_in_the_token(patch):
    of_change = losses.of_change
    patch.setattr(losses, "of_change", lambda before, *rest: of_change(before and replace(before, owner=None), *rest))


def with_a_move_to_a_returned_plan_in_every_edit(patch):
    returned_plan = admission.returned_plan
    patch.setattr(admission, "returned_plan", lambda *arguments, **_: returned_plan(*arguments, named=True))


def without_comparing_the_brokers_plan(patch):
    patch.setattr(drift, "on_plan", lambda instance, _: instance)


def without_taking_a_cascade_back(patch):
    patch.setattr(cascade, "_may_be_restored", lambda *_: False)


def without_tickets(patch):
    patch.setattr(
        "osb_platform.store.gate.parking_writes", lambda *a: (w for w in parking_writes(*a) if not isinstance(w, Put))
    )


def without_the_limit(patch):
    patch.setattr(queueing, "width", lambda _: 200)


def without_the_trickle(patch):
    may_send = GateSession.may_send
    patch.setattr(
        GateSession, "may_send", lambda self, broker, *a: broker.health == "Down" or may_send(self, broker, *a)
    )


def with_a_refusal_by_the_gate_taken_for_a_poll(patch):
    park = queueing.park

    def blaming(rules, effect, obstacle):
        if effect is Effect.POLL and rules.overdue:
            refused = NotSent(Condition(Reason.BROKER_UNREACHABLE, "There is no free slot."))
            return worker.apply(rules.record, Act(effect, rules.op), refused, rules.ctx)
        return park(rules, effect, obstacle)

    patch.setattr(queueing, "park", blaming)


def with_a_move_of_its_own(patch):
    patch.setattr(CreateRules, "drop", lambda rules: replace(rules.record, operation=None))


def with_a_trigger_that_the_table_lacks(patch):
    patch.setattr(CreateRules, "drop", lambda rules: rules.move(On.GONE))
