"""What staff can do about the Transparency Database and the yearly report, and what each act asks for."""

import math
from typing import Any

from django import forms
from rest_framework import serializers

from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, Input, PersonalText, VersionField
from moderation.transparency.database import services as database
from moderation.transparency.models import Submission
from moderation.transparency.permissions import COUNT, SUBMIT, WRITE_REPORT
from moderation.transparency.report import labels
from moderation.transparency.report import services as report

# The most that the EU's instructions allow.
TEXT_CHARACTERS = 5000


class TransparencyDatabaseInput(Input):
    url = serializers.CharField(
        label="Address", help_text="The one that came with your token: the sandbox's, at first."
    )
    token = PersonalText(
        max_length=4000,
        style={"form": forms.CharField(max_length=4000, widget=forms.PasswordInput({"autocomplete": "new-password"}))},
    )


class TransparencyReportInput(Input):
    year = serializers.IntegerField()
    tree_size = VersionField(help_text="The size of an earlier report's checkpoint, to get the same figures again.")


def _text(label: str, most: int = TEXT_CHARACTERS) -> PersonalText:
    return PersonalText(label=label, max_length=most, allow_blank=True, **OPTIONAL)


def _day(label: str) -> serializers.DateField:
    box = forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))
    return serializers.DateField(label=label, style={"form": box}, **OPTIONAL)


def _count(label: str, help_text: str = "") -> serializers.IntegerField:
    return serializers.IntegerField(label=label, help_text=help_text, min_value=0, max_value=10**9, **OPTIONAL)


def _finite(value: float) -> None:
    if not math.isfinite(value):
        raise serializers.ValidationError("Must be a number.")


def _number(label: str, most: int) -> serializers.FloatField:
    bounds: dict[str, Any] = {"label": label, "min_value": 0, "max_value": most}
    box = forms.FloatField(required=False, **bounds)
    return serializers.FloatField(style={"form": box}, validators=[_finite], **bounds, **OPTIONAL)


class TransparencyTextsInput(Input):
    year = serializers.IntegerField(style={"form": forms.IntegerField(widget=forms.HiddenInput)})
    provider = _text("Name of the service provider", 200)
    service = _text("Name of the service", 200)
    published_on = _day("Date of publication")
    previous_published_on = _day("Date of publication of the previous report")
    summary = _text(labels.QUALITATIVE["summary"])
    own_initiative = _text(labels.QUALITATIVE["own_initiative"])
    automated_means = _text(labels.QUALITATIVE["automated_means"])
    accuracy = _text(labels.QUALITATIVE["accuracy"])
    purposes = _text(labels.QUALITATIVE["purposes"])
    safeguards = _text(labels.QUALITATIVE["safeguards"])
    disputes = _count("Disputes taken to out-of-court bodies", "The ledger does not see these. Write 0 for none.")
    disputes_upheld = _count("Of those, decisions upheld")
    disputes_partly_reversed = _count("Decisions partly reversed")
    disputes_reversed = _count("Decisions reversed")
    disputes_omitted = _count("Disputes that ended with no decision")
    disputes_median_hours = _number("Median hours to settle one", 10**6)
    disputes_share_implemented = _number("Share of outcomes implemented, from 0 to 1", 1)


START = Act(
    "start",
    "Start sending",
    SUBMIT,
    database.start,
    TransparencyDatabaseInput,
    status=201,
    explanation="Each restriction from now on is published, and cannot be withdrawn. Earlier ones are not sent.",
    done="The address and the token are saved.",
    dangerous=True,
)
STOP = Act(
    "stop",
    "Stop sending",
    SUBMIT,
    database.stop,
    explanation="Removes the token. The backlog, and whatever is decided while it is stopped, will never be sent.",
    done="No more statements are sent.",
    dangerous=True,
)
FOLLOW_UPS = tuple(
    Act(
        name,
        label,
        SUBMIT,
        service,
        subject="decision_id",
        explanation=explanation,
        done=done,
        when=lambda one: one.status == Submission.Status.REFUSED,
    )
    for name, label, service, explanation, done in (
        ("retry", "Try again", database.retry, "Sends the refused statement again.", "It will be sent again."),
        ("give-up", "Give up", database.abandon, "Takes it off the list, unsent, for good.", "It is off the list."),
    )
)
WRITE = Act(
    "write",
    "Write the report's texts",
    WRITE_REPORT,
    report.write,
    TransparencyTextsInput,
    explanation="They replace the year's earlier texts, and go into every report that is made from now on.",
    done="The texts are saved.",
)
MAKE = Act(
    "make",
    "Make the report",
    COUNT,
    report.start,
    TransparencyReportInput,
    status=202,
    explanation="Fills the EU's sheets for a calendar year. It publishes nothing.",
    done="The report is being counted.",
)
