"""The acts on automations, and a classifier's."""

from typing import Any

from rest_framework import serializers as s

from ledger import access, reading, registry
from ledger.acts import Act
from ledger.acts.inputs import (
    OPTIONAL,
    ChoiceField,
    IdField,
    Input,
    MomentField,
    PersonalObject,
    PersonalText,
    VersionField,
)
from ledger.formats import limits
from ledger.recorder import unit_of_work
from moderation.automation import events, language, permissions, services
from moderation.automation.models import Automation
from moderation.permissions import for_measure
from moderation.queries import targets

MOST_DAILY = 100_000


class Definition(Input):
    name = PersonalText(max_length=200)
    on = s.ListField(child=s.CharField(), help_text="The event types that it watches.")
    when = PersonalObject(help_text="A condition.")
    then = s.ListField(child=s.DictField(), help_text="Its measures.")
    daily_cap = s.IntegerField(
        min_value=1,
        max_value=MOST_DAILY,
        required=False,
        initial=services.DAILY_CAP,
        help_text="It acts at most this many times in a day (UTC).",
    )
    brake_percent = s.IntegerField(
        label="Brake, in percent",
        min_value=1,
        max_value=100,
        required=False,
        initial=services.BRAKE_PERCENT,
        help_text="It stops itself once it matches more than this many of the latest 100 posts.",
    )


class Seen(Input):
    expected_version = VersionField()


class Change(Definition, Seen):
    def get_fields(self) -> dict[str, Any]:
        fields = super().get_fields()
        for field in fields.values():
            field.required = False
        return fields


class Period(Input):
    def get_fields(self) -> dict[str, Any]:
        """`from` is a keyword of Python's, so it cannot be declared."""
        return {
            "from": MomentField(source="since", label="From", help_text="The beginning by default.", **OPTIONAL),
            "to": MomentField(source="until", label="Up to", help_text="Now by default.", **OPTIONAL),
        } | super().get_fields()


class Rehearsal(Period):
    compare_with = s.IntegerField(
        label="Compare with version",
        min_value=1,
        max_value=limits.LAST_VERSION,
        help_text="An earlier version, from its History.",
        **OPTIONAL,
    )


class Undoing(Period):
    reason = PersonalText(
        help_text="It is kept with each reversal, and is in the member's export.", allow_blank=True, **OPTIONAL
    )


class NewScore(Input):
    target_type = ChoiceField(targets.NOUNS)
    target_id = IdField()
    name = s.CharField(max_length=100, help_text="What was measured, such as `toxicity`.")
    value = s.FloatField(min_value=0, max_value=1)
    expected_version = VersionField()


def _require_reading(by: access.Principal, on: list[str]) -> None:
    """An automation searches what it watches, so it is written only by somebody who may read that."""
    for content in sorted(language.judged_types(on)):
        access.require(by, registry.read_permission(content))


def _require_measures(by: access.Principal, then: list[language.Measure] | None) -> None:
    """Nobody takes or undoes a measure through an automation that they could not by hand."""
    for measure in then or ():
        if measure["do"] != "report":
            access.require(by, for_measure(measure["do"]))


def _create(*, by: access.Principal, **given: Any) -> Automation:
    _require_reading(by, given["on"])
    return services.create(**given)


@unit_of_work
def _change(*, by: access.Principal, automation_id: str, **given: Any) -> Automation:
    changed = services.change(automation_id=automation_id, **given)
    _require_reading(by, changed.on)
    if changed.status == Automation.Status.LIVE:
        _require_measures(by, changed.then)
    return changed


@unit_of_work
def _activate(*, by: access.Principal, **given: Any) -> Automation:
    automation = services.activate(**given)
    _require_measures(by, automation.then)
    return automation


def _undo(*, by: access.Principal, **given: Any) -> Automation:
    """Any of its versions may have acted."""
    for event in reading.history(events.AUTOMATION, given[ID]):
        _require_measures(by, getattr(event.data, "then", None))
    return services.undo_acts(**given)


def _changed(automation: Automation) -> str:
    return "It is saved." + (
        " It watches, and acts only once you activate it." if automation.status == "watching" else ""
    )


def _undone(automation: Automation) -> str:
    return "A job is undoing its acts." if hasattr(automation, "undo_job_id") else "Its acts of that period are undone."


ID = "automation_id"
# `forms.AutomationForm` asks for the rest in its own way.
PLAIN = ("name", "daily_cap", "brake_percent")
CREATE = Act(
    "create",
    "Draft an automation",
    permissions.KEEP,
    _create,
    Definition,
    by_caller=True,
    asks=PLAIN,
    status=201,
    explanation="A draft does nothing. You can rehearse it on your history before you start it.",
    done="The draft is saved. Rehearse it next.",
)
CHANGE = Act(
    "change",
    "Change",
    permissions.KEEP,
    _change,
    Change,
    ID,
    by_caller=True,
    asks=PLAIN,
    explanation="If you change what a live automation looks for or does, it only watches until it is activated again.",
    done=_changed,
)
REHEARSE = Act(
    "rehearse",
    "Rehearse",
    permissions.KEEP,
    services.rehearse,
    Rehearsal,
    ID,
    status=202,
    explanation="Judges past events as it would have then. It changes nothing.",
    done="The rehearsal has started.",
)
WATCH = Act(
    "watch",
    "Watch only",
    permissions.KEEP,
    services.watch,
    subject=ID,
    explanation="It notes what it matches from now on, and does not act.",
    done="It is watching.",
    when=lambda automation: automation.status != "watching",
)
ACTIVATE = Act(
    "activate",
    "Activate",
    permissions.KEEP,
    _activate,
    Seen,
    ID,
    by_caller=True,
    explanation="It acts on new events from now on.",
    done="It is live.",
    when=lambda automation: automation.status != "live",
)
UNDO = Act(
    "undo",
    "Undo",
    permissions.KEEP,
    _undo,
    Undoing,
    ID,
    by_caller=True,
    explanation="Reverses its decisions of a period, except where a moderator has upheld the case, and closes "
    "the unclaimed cases that only it reported. This does not stop it.",
    done=_undone,
    when=lambda automation: automation.version > 1,
    dangerous=True,
)
RETIRE = Act(
    "retire",
    "Retire",
    permissions.KEEP,
    services.retire,
    subject=ID,
    explanation="It judges nothing more. Its decisions stand.",
    done="It is retired.",
    when=lambda automation: automation.status != "retired",
    dangerous=True,
)
SCORE = Act("score", "Send a score", permissions.SEND_SCORES, services.record_score, NewScore, status=201)
