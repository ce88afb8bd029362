"""What operators can do to subscribers and dead letters, and what each act asks for."""

import re
from dataclasses import replace
from typing import Any

from django import forms
from rest_framework import serializers

from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, Input, PersonalText
from ledger.delivery import services, standing
from ledger.delivery.events import MANAGE
from ledger.delivery.models import Subscriber
from ledger.delivery.streams.brokers import CREDENTIALS, DEFAULT_CHANNEL, NOT_A_URL, is_stream
from ledger.errors import Invalid

PERSONAL = "Whether its messages hold personal fields."
PERSONAL_BOX = forms.BooleanField(
    label="Send personal fields, such as members' names and text",
    required=False,
    help_text="You can choose this only if you may read them all, as an owner may. Without it, they are null.",
)
CREDENTIAL_CHARACTERS = 65_536


class EventTypes(forms.CharField):
    def clean(self, value: Any) -> list[str]:
        return [name.strip() for name in super().clean(value).split(",") if name.strip()]


class UrlBox(forms.URLInput):
    """When its form is refused, it comes back without a stream's login."""

    def format_value(self, value: Any) -> str | None:
        text = super().format_value(value)
        return text and re.sub(r"(?i)^(?!\s*https?:)([^/@]*://)?.*@", rf"\1{standing.MASK}@", text)


def _url(*, required: bool, help_text: str = "") -> serializers.CharField:
    box = forms.CharField(label="URL", widget=UrlBox({"autocomplete": "off"}), required=required, help_text=help_text)
    return serializers.CharField(required=required, help_text=help_text, style={"form": box})


def _event_types(*, required: bool) -> serializers.ListField:
    box = EventTypes(
        initial="*", help_text="Separate them with commas. A star stands for any text: report.*, post.hidden"
    )
    return serializers.ListField(
        child=serializers.CharField(), required=required, help_text="Such as report.* or *.", style={"form": box}
    )


class SecretBox(forms.Textarea):
    """It comes back empty when its form is refused, as a password box does."""

    def format_value(self, value: Any) -> None:
        return None


def _credential(label: str, help_text: str, *, is_secret: bool = False) -> PersonalText:
    """As `PersonalText`, it stays out of the digest that is stored with an idempotency key."""
    widget = (SecretBox if is_secret else forms.Textarea)({"rows": 3, "autocomplete": "off", "spellcheck": "false"})
    again = " If the form is refused, give it again." if is_secret else ""
    box = forms.CharField(
        label=label, help_text=help_text + again, widget=widget, required=False, max_length=CREDENTIAL_CHARACTERS
    )
    return PersonalText(required=False, help_text=help_text, max_length=CREDENTIAL_CHARACTERS, style={"form": box})


class StreamCredentials(Input):
    nats_credentials = _credential("NATS credentials", "An nkey seed, or the text of a .creds file.", is_secret=True)
    tls_ca = _credential("Certificate authority", "In PEM, to trust for this stream instead of the system's.")
    tls_certificate = _credential("Client certificate", "In PEM, if the stream's broker asks for one.")
    tls_key = _credential("Client key", "That certificate's private key, in PEM.", is_secret=True)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # A stream's URL is a credential too. A webhook's stays in the digest, to match the keys that 0.1.0 stored.
        if is_stream(attrs.get("url", "")):
            self.fields["url"] = PersonalText()
        return attrs


class SubscriptionInput(StreamCredentials):
    url = _url(required=True)
    event_types = _event_types(required=True)
    position = serializers.IntegerField(
        label="From position", help_text="If left empty, it starts now. 0 sends all history.", **OPTIONAL
    )
    personal = serializers.BooleanField(
        required=False,
        help_text=f"{PERSONAL} By default a webhook's do, if you may read them, and a stream's do not.",
        style={"form": PERSONAL_BOX},
    )


def _personal_as_so_far() -> serializers.BooleanField:
    help_text = f"{PERSONAL} By default, if they did so far and you may read them."
    return serializers.BooleanField(required=False, help_text=help_text, style={"form": PERSONAL_BOX})


class SubscriptionChangeInput(StreamCredentials):
    url = _url(
        required=False,
        help_text="Give one only to replace the whole URL, with any user name and password.",
    )
    event_types = _event_types(required=False)
    personal = _personal_as_so_far()


class RewindInput(Input):
    position = serializers.IntegerField(default=0, initial=0, help_text="0 sends all history.")
    skip = serializers.BooleanField(
        label="Skip unsent events before this position",
        required=False,
        help_text="The subscriber never gets them, dead letters included. Without this, failed deliveries and the "
        "events behind them are kept, and a position past any other unsent event is refused.",
    )
    personal = _personal_as_so_far()


def _when(subscriber: Subscriber) -> str:
    return " once the subscriber is resumed" if subscriber.paused else ""


def _what_follows(subscriber: Subscriber) -> str:
    (found,) = standing.standings([subscriber])
    lag = found.lag
    waiting = f"{standing.in_words(lag)} to send{_when(subscriber)}." if lag else "Nothing is waiting to be sent."
    if found.dead_letters:
        waiting += " Dead letters, and the events behind them, wait until you choose Retry or Retry all."
    return waiting if subscriber.personal else f"{waiting} Personal fields are not sent."


def _edited(subscription: Subscriber) -> str:
    if subscription.unchanged:
        return "Nothing was changed."
    said = f"The {subscription.noun} is changed. {_what_follows(subscription)}"
    if subscription.skipped:
        said += (
            f" It will not get {standing.in_words(subscription.skipped)} of the removed types that had been waiting."
        )
    if subscription.missed_from is not None:
        said += (
            " Earlier events of the added types are not sent. For those since it began, rewind it to "
            f"position {subscription.missed_from}, which sends its other types again from there too."
        )
    return said


def _rewound(subscriber: Subscriber) -> str:
    skipped = f", skipping {standing.in_words(subscriber.skipped)}" if subscriber.skipped else ""
    return f"It goes on from position {subscriber.position:,}{skipped}. {_what_follows(subscriber)}"


def _add_webhook(*, url: str, **fields: Any) -> Subscriber:
    # This form starts with personal fields on, which a stream must not.
    if is_stream(url):
        raise Invalid("This is a stream's URL. Go back, and choose Add a stream.", field="url")
    return services.create_subscription(url=url, **fields)


def _add_stream(*, url: str, **fields: Any) -> Subscriber:
    if not is_stream(url):
        raise Invalid(NOT_A_URL, field="url")
    return services.create_subscription(url=url, **fields)


ADD = Act(
    "add",
    "Add a webhook or a stream",
    MANAGE,
    services.create_subscription,
    SubscriptionInput,
    status=201,
    explanation="It gets the events that the platform role may read, as CloudEvents.",
)
ADD_WEBHOOK = replace(
    ADD,
    label="Add a webhook",
    service=_add_webhook,
    asks=("url", "event_types", "position", "personal"),
    explanation="It gets the events that the platform role may read, as signed CloudEvents.",
)
ADD_STREAM = replace(
    ADD,
    label="Add a stream",
    service=_add_stream,
    asks=("url", "event_types", "position", "personal", *CREDENTIALS),
    explanation="Publishes the events that the platform role may read to nats://HOST:PORT/SUBJECT or "
    f"kafka://HOST:PORT/TOPIC. With no subject or topic, it is {DEFAULT_CHANNEL}. Put USER:PASSWORD@ or a NATS TOKEN@ "
    "before the host. Add ?tls=true for TLS, and sasl=SCRAM-SHA-256 or SCRAM-SHA-512 for Kafka's SCRAM.",
)
EDIT = Act(
    "change",
    "Edit",
    MANAGE,
    services.change_subscription,
    SubscriptionChangeInput,
    "subscriber_id",
    explanation="It goes on from its position, and keeps its failed deliveries. For earlier events, rewind it.",
    done=_edited,
)
EDIT_WEBHOOK = replace(
    EDIT,
    asks=("url", "event_types", "personal"),
    explanation=f"{EDIT.explanation} With another scheme, host or port it gets a new signing secret.",
    when=lambda each: each.kind == "webhook",
)
EDIT_STREAM = replace(
    EDIT,
    asks=("url", "event_types", "personal", *CREDENTIALS),
    explanation=f"{EDIT.explanation} A new URL also replaces the certificates and keys, so give those again.",
    when=lambda subscriber: subscriber.is_stream,
)
RETRY_ALL = Act(
    "retry",
    "Retry all",
    MANAGE,
    services.retry_all,
    subject="subscriber_id",
    explanation="Tries every failed delivery now, dead letters too.",
    done=lambda subscriber: f"The failed deliveries will be tried again{_when(subscriber)}.",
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
    explanation="Sends all events from a position on, with the same ids as before. Erased data stays erased.",
    done=_rewound,
    when=lambda subscriber: subscriber.is_subscription,
)
ROTATE_SECRET = Act(
    "rotate-secret",
    "Replace the secret",
    MANAGE,
    services.rotate_secret,
    subject="subscriber_id",
    explanation="For a day, each message is signed with both the old secret and the new.",
    when=lambda subscriber: subscriber.kind == "webhook",
)
ON_A_DEAD_LETTER = (
    Act(
        "retry",
        "Retry",
        MANAGE,
        services.retry_dead_letter,
        subject="dead_letter_id",
        explanation="It gets a full set of attempts again. Its entity's later events follow once it is delivered.",
        done=lambda letter: f"The dead letter will be tried again{_when(letter.subscriber)}.",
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
