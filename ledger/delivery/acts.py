"""What operators can do to subscribers and dead letters, and what each act asks for."""

from typing import Any

from django import forms
from rest_framework import serializers

from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, Input
from ledger.delivery import services
from ledger.delivery.events import MANAGE

PERSONAL = "Whether its messages hold personal fields."
PERSONAL_BOX = forms.BooleanField(
    label="Send personal fields, such as members' names and text",
    required=False,
    help_text="You can choose this only if you may read them all, as an owner may. Without it, they are null.",
)


class EventTypes(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


class SubscriptionInput(Input):
    url = serializers.CharField(
        style={
            "form": forms.CharField(
                label="URL", widget=forms.URLInput({"placeholder": "https://", "autocomplete": "off"})
            )
        }
    )
    event_types = serializers.ListField(
        child=serializers.CharField(),
        help_text="Such as report.* or *.",
        style={
            "form": EventTypes(
                initial="*", help_text="Separate them with commas. A star stands for any text: report.*, post.hidden"
            )
        },
    )
    position = serializers.IntegerField(
        label="From position", help_text="If left empty, it starts now. 0 sends all history.", **OPTIONAL
    )
    personal = serializers.BooleanField(
        required=False, help_text=f"{PERSONAL} By default, if you may read them.", style={"form": PERSONAL_BOX}
    )


class RewindInput(Input):
    position = serializers.IntegerField(default=0, initial=0, help_text="0 sends all history.")
    personal = serializers.BooleanField(
        required=False,
        help_text=f"{PERSONAL} By default, if they did so far and you may read them.",
        style={"form": PERSONAL_BOX},
    )


ADD = Act(
    "add",
    "Add a webhook",
    MANAGE,
    services.create_webhook,
    SubscriptionInput,
    status=201,
    explanation="It gets the events that the platform role may read, as signed CloudEvents.",
)
RETRY_ALL = Act(
    "retry",
    "Retry all",
    MANAGE,
    services.retry_all,
    subject="subscriber_id",
    explanation="Tries every failed delivery now, dead letters too.",
    done="The failed deliveries are being tried again.",
    when=lambda subscriber: subscriber.deliveries.filter(finished_at=None).exists(),
)
PAUSE = Act(
    "pause",
    "Pause",
    MANAGE,
    services.pause,
    subject="subscriber_id",
    explanation="Nothing is sent until you resume it, and nothing is lost.",
    done="The subscriber is paused.",
    when=lambda subscriber: not subscriber.paused,
)
RESUME = Act(
    "resume",
    "Resume",
    MANAGE,
    services.resume,
    subject="subscriber_id",
    explanation="It goes on from where it was paused.",
    done="The subscriber is running again.",
    when=lambda subscriber: subscriber.paused,
)
REWIND = Act(
    "rewind",
    "Rewind",
    MANAGE,
    services.rewind,
    RewindInput,
    "subscriber_id",
    explanation="Resends all events from this position, with the same ids. Erased data stays erased.",
    done="History is being sent again.",
    when=lambda subscriber: subscriber.is_webhook,
)
ROTATE_SECRET = Act(
    "rotate-secret",
    "Replace the secret",
    MANAGE,
    services.rotate_secret,
    subject="subscriber_id",
    explanation="For a day, each message is signed with both the old secret and the new.",
    when=lambda subscriber: subscriber.is_webhook,
)
ON_A_DEAD_LETTER = (
    Act(
        "retry",
        "Retry",
        MANAGE,
        services.retry_dead_letter,
        subject="dead_letter_id",
        explanation="It gets a full set of attempts again. Its entity's later events follow once it is delivered.",
        done="The dead letter is being tried again.",
    ),
    Act(
        "skip",
        "Skip",
        MANAGE,
        services.skip_dead_letter,
        subject="dead_letter_id",
        explanation="The subscriber never gets this event. Its entity's later events are sent.",
        done="The dead letter is skipped.",
        dangerous=True,
    ),
)
