"""Writing, rehearsing, starting, stopping and undoing automations, and taking classifiers' scores."""

from datetime import datetime
from typing import Any, Literal

from ledger import entities
from ledger.errors import Invalid, InvalidTransition, VersionConflict
from ledger.formats import canonical
from ledger.formats.ids import new_id, required
from ledger.jobs import services as jobs
from ledger.jobs.models import Job
from ledger.recorder import WorkflowEvent, record_steps, unit_of_work
from ledger.runtime import context
from moderation.automation import brakes, events, language, rehearsal, undo
from moderation.automation.language import Condition, Measure
from moderation.automation.models import Automation, Score, with_floats
from moderation.queries import targets

DAILY_CAP = 200
BRAKE_PERCENT = 25
UNDONE = "A moderator undid this automated decision."


@unit_of_work
def create(
    *,
    name: str,
    on: list[str],
    when: Condition,
    then: list[Measure],
    daily_cap: int = DAILY_CAP,
    brake_percent: int = BRAKE_PERCENT,
) -> Automation:
    language.check(on, when, then)
    return _save(new_id(), events.AutomationSaved(name, on, when, then, daily_cap, brake_percent))


@unit_of_work
def change(*, automation_id: str, expected_version: int | None = None, **changes: Any) -> Automation:
    """What is left out stays as it was. A live automation with new events, conditions or measures only watches."""
    automation = _lock(automation_id, expected_version)
    before = {name: getattr(automation, name) for name in events.AutomationSaved.__struct_fields__}
    changed = events.AutomationSaved(**before | changes)
    language.check(changed.on, changed.when, changed.then)
    return automation if canonical.encode(changed) == canonical.encode(before) else _save(automation.id, changed)


def watch(*, automation_id: str) -> Automation:
    return _start(automation_id, "watching", None)


def activate(*, automation_id: str, expected_version: int | None = None) -> Automation:
    return _start(automation_id, "live", expected_version)


@unit_of_work
def retire(*, automation_id: str) -> Automation:
    if _lock(automation_id).status == Automation.Status.RETIRED:
        raise InvalidTransition("The automation is already retired.")
    return record_steps(WorkflowEvent(automation_id, events.AutomationRetired()))


@unit_of_work
def rehearse(
    *, automation_id: str, since: datetime | None = None, until: datetime | None = None, compare_with: int | None = None
) -> Job:
    automation = entities.get(Automation, automation_id)
    _check_period(since, until)
    if compare_with and compare_with > automation.version:
        raise Invalid(f"The automation has versions 1 to {automation.version}.", field="compare_with")
    period = {"from": since and since.isoformat(), "to": until and until.isoformat()}
    version = automation.definition_version
    return jobs.start(rehearsal.KIND, automation_id=automation.id, version=version, compare_with=compare_with, **period)


@unit_of_work
def undo_acts(
    *, automation_id: str, since: datetime | None = None, until: datetime | None = None, reason: str | None = None
) -> Automation:
    """A job takes over where there are many, and `undo_job_id` on the answer then names it."""
    entities.get(Automation, automation_id)
    _check_period(since, until)
    asked = events.AutomationUndone(since, min(until or context.now(), context.now()), reason or UNDONE)
    last = undo.some(automation_id, since, asked.until, reason or UNDONE)
    automation = record_steps(WorkflowEvent(automation_id, asked))
    if last:
        automation.undo_job_id = jobs.start(
            undo.KIND, automation_id=automation_id, version=automation.version, after=last
        ).id
    return automation


@unit_of_work
def record_score(
    *, target_type: str, target_id: str, name: str, value: float, expected_version: int | None = None
) -> Score:
    language.check_score_name(name, "name")
    if not 0 <= value <= 1:
        raise Invalid("Must be from 0 to 1.", field="value")
    (target,) = targets.lock([targets.get(target_type, target_id).name])
    if expected_version not in (None, target.version):
        is_earlier = expected_version and expected_version < target.version
        then = is_earlier and entities.from_events(type(target.state), target.id, version=expected_version)
        if not (then and then.content_texts() == target.state.content_texts()):
            raise VersionConflict(
                f"The {target.noun} no longer has the text that was scored.",
                field="expected_version",
                current_version=target.version,
            )
    return record_steps(WorkflowEvent(new_id(), events.Scored(*target.name, name, value)))


def _save(automation_id: str, saved: events.AutomationSaved) -> Automation:
    saved.when = with_floats(saved.when)
    saved.name, saved.on = required(saved.name, "name"), list(dict.fromkeys(saved.on))
    return record_steps(WorkflowEvent(automation_id, saved))


@unit_of_work
def _start(automation_id: str, status: Literal["watching", "live"], expected_version: int | None) -> Automation:
    automation = _lock(automation_id, expected_version)
    if automation.status == status:
        raise InvalidTransition(f"The automation is already {status}.")
    if status == "live":
        language.check_rules(automation.then or [])
    return record_steps(WorkflowEvent(automation.id, events.AutomationStarted(status)))


def _lock(automation_id: str, expected_version: int | None = None) -> Automation:
    brakes.hold(automation_id)
    automation = entities.lock(Automation, automation_id)
    if expected_version not in (None, automation.version):
        raise VersionConflict(
            "The automation has changed since you read it.",
            field="expected_version",
            current_version=automation.version,
        )
    return automation


def _check_period(since: datetime | None, until: datetime | None) -> None:
    if since and until and until <= since:
        raise Invalid("Must be after the period's start.", field="to")
