"""What staff can do to connections and enforcements, and what each act asks for."""

from typing import Any

from django import forms
from rest_framework import serializers

from ledger.acts import Act
from ledger.acts.inputs import OPTIONAL, Input, MemberIdField, PersonalText
from moderation.connectors import enforcements, services
from moderation.connectors.models import Connection
from moderation.connectors.permissions import ANONYMISE, CONNECT, FOLLOW_UP, OPERATE

PRIVATE = "Without this, a private message comes in only when somebody reports it."
Status = Connection.Status


def _secret(label: str, help_text: str = "", *, required: bool = False) -> PersonalText:
    """As `PersonalText`, it stays out of an idempotency key's plain digest. A refused form keeps what was pasted."""
    widget = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)
    box = forms.CharField(label=label, help_text=help_text, required=required, widget=widget)
    return PersonalText(required=required, help_text=help_text, style={"form": box})


def _private_messages() -> serializers.BooleanField:
    return serializers.BooleanField(label="Bring in all private messages", help_text=PRIVATE, required=False)


class ConnectionInput(Input):
    name = serializers.CharField(help_text="Such as forum. It starts every id from there, so it cannot be changed.")
    platform = serializers.CharField(help_text="discourse, mastodon or matrix.")
    url = serializers.CharField(label="Address", help_text="Such as https://forum.example.org.")
    api_key = _secret("API key", required=True)
    api_username = serializers.CharField(label="API username", **OPTIONAL)
    private_messages = _private_messages()
    webhook_secret = _secret("Webhook secret", "For a platform that makes its own. Otherwise one is made for you.")


class ConnectionChangeInput(Input):
    url = serializers.CharField(label="Address", required=False, help_text="Only if the same site has moved.")
    api_key = _secret("New API key", "Left empty, the key stays as it is.")
    api_username = serializers.CharField(label="API username", required=False)
    private_messages = _private_messages()
    webhook_secret = _secret("New webhook secret", "Left empty, the secret stays as it is.")


class AnonymisationInput(Input):
    user_id = MemberIdField()
    by_hand = serializers.BooleanField(required=False, help_text="Says that somebody has done it on the platform.")


def _on_connection(name: str, label: str, permission: str, service: Any, **more: Any) -> Act:
    more.setdefault("when", lambda connection: connection.status != Status.DELETED)
    return Act(name, label, permission, service, subject="name", **more)


ADD = Act("add", "Connect", CONNECT, services.add, ConnectionInput, status=201)
CHECK = _on_connection(
    "check",
    "Check",
    OPERATE,
    services.check,
    explanation="Tries the key and its permissions. It changes nothing on the platform.",
    done="The key works, and may both read and write.",
)
BACKFILL = _on_connection(
    "backfill",
    "Backfill",
    OPERATE,
    services.start_backfill,
    status=202,
    explanation="Fetches the platform's history as fast as its limits allow. It notifies nobody and repeats nothing.",
    done="The backfill is under way.",
)
EDIT = _on_connection(
    "change", "Edit", CONNECT, services.change, input=ConnectionChangeInput, done="The connection is saved."
)
ROTATE_SECRET = _on_connection(
    "rotate-secret",
    "Replace the secret",
    CONNECT,
    services.rotate_secret,
    explanation="Webhooks are refused until the platform has the new secret. Polling catches up with them.",
    when=lambda one: one.status != Status.DELETED and bool(one.module.webhook_steps) and not one.module.makes_secret,
)
PAUSE = _on_connection(
    "pause",
    "Pause",
    OPERATE,
    services.pause,
    explanation="No request goes to the platform, so decisions wait. Its webhooks are still stored.",
    done="The connection is paused.",
    when=lambda connection: connection.status == Status.ACTIVE,
)
RESUME = _on_connection(
    "resume",
    "Resume",
    OPERATE,
    services.resume,
    explanation="Polling, the backfill and the waiting decisions go on from where they were.",
    done="The connection is running again.",
    when=lambda connection: connection.status == Status.PAUSED,
)
DELETE = _on_connection(
    "delete",
    "Delete",
    CONNECT,
    services.delete,
    explanation="Removes the key and the secret. What it brought stays. Nothing more is sent: neither the decisions "
    "that wait, nor the ends of running suspensions.",
    done="The connection is deleted. Revoke its key on the platform too.",
    dangerous=True,
)

FOLLOW_UPS = tuple(
    Act(
        name,
        label,
        FOLLOW_UP,
        service,
        subject="enforcement_id",
        explanation=explanation,
        done=done,
        when=lambda one: one.waiting,
    )
    for name, label, service, explanation, done in (
        (
            "done",
            "Mark as done",
            enforcements.mark_done,
            "Says that you did it on the platform.",
            "It is marked as done.",
        ),
        ("retry", "Try again", enforcements.retry, "Sends it to the platform again.", "It will be tried again."),
        (
            "give-up",
            "Give up",
            enforcements.give_up,
            "Takes it off the list. The decision goes on showing that it was not enforced.",
            "It is off the list.",
        ),
    )
)
ANONYMISE_MEMBER = Act(
    "anonymise",
    "Anonymise on the platform",
    ANONYMISE,
    enforcements.anonymise,
    AnonymisationInput,
    status=202,
    explanation="For a member who was erased here. It cannot be undone there.",
    done="The platform is being asked.",
)
