"""The subscribers' pages: how each is doing, its failed deliveries, and the operator's commands."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from ledger import registry
from ledger.admin import navigation, pages
from ledger.admin.commands import Command, ask_and_run
from ledger.delivery import services, standing
from ledger.delivery.dispatcher import HEARTBEAT
from ledger.delivery.events import MANAGE, SUBSCRIPTION, VIEW
from ledger.delivery.models import Delivery, Subscriber
from ledger.errors import InvalidTransition, NotFound
from ledger.formats.ids import as_uuid, checked_id
from ledger.identity import authority
from ledger.runtime import heartbeats
from ledger.store import heads

ROWS = 50
LATEST = 10
Status = Delivery.Status

navigation.link("Operations", "Subscribers", icon="webhook", url_name="admin:subscribers", permission=VIEW, order=20)
navigation.link(
    "Operations",
    "Dead letters",
    icon="unsubscribe",
    url_name="admin:dead_letters",
    permission=VIEW,
    order=21,
    badge=lambda request: standing.dead_letters()[: standing.COUNTED].count(),
)


class PersonalForm(forms.Form):
    personal = forms.BooleanField(
        label="Send personal fields, such as members' names and text",
        required=False,
        help_text="You can choose this only if you may read them all, as an owner may. Without it, they are null.",
    )


class WebhookForm(PersonalForm):
    url = forms.CharField(label="URL", widget=forms.URLInput(attrs={"placeholder": "https://", "autocomplete": "off"}))
    event_types = forms.CharField(
        initial="*", help_text="Separate them with commas. A star stands for any text: report.*, post.hidden"
    )
    position = forms.IntegerField(
        label="From position",
        required=False,
        min_value=0,
        help_text="Leave it empty to start now. 0 sends all history.",
    )

    field_order = ("url", "event_types", "position")

    def clean_event_types(self) -> list[str]:
        return [name.strip() for name in self.cleaned_data["event_types"].split(",") if name.strip()]


class RewindForm(forms.Form):
    position = forms.IntegerField(initial=0, min_value=0, help_text="0 sends all history.")


class WebhookRewindForm(PersonalForm, RewindForm):
    pass


def _may_send_personal_fields() -> bool:
    return services.may_send_personal_fields(authority.current_caller())


def _show_secret(request: HttpRequest, webhook: Subscriber) -> HttpResponse:
    return pages.render(request, "delivery/secret.html", "Signing secret", webhook=webhook)


def _send_test(request: HttpRequest, webhook: Subscriber) -> None:
    event_id = services.record_test(subscriber_id=webhook.id)

    def send() -> None:
        if error := services.send_test(event_id=event_id):
            raise InvalidTransition(f"The test was not delivered. {error}")

    transaction.on_commit(send)


def _delete(request: HttpRequest, webhook: Subscriber) -> HttpResponse:
    services.delete_webhook(subscriber_id=webhook.id)
    messages.success(request, "The webhook is deleted.")
    return redirect("admin:subscribers")


ADD = Command(
    "add",
    "Add a webhook",
    MANAGE,
    lambda request, **fields: _show_secret(request, services.create_webhook(**fields)),
    form=WebhookForm,
    explanation="It gets the events that the platform role may read, as signed CloudEvents.",
    initial=lambda: {"personal": _may_send_personal_fields()},
)
COMMANDS = (
    Command(
        "test",
        "Send a test",
        MANAGE,
        _send_test,
        explanation="Sends one signed message of the type outbox.test_sent, and waits for the answer.",
        done="The receiver took the test.",
        when=lambda subscriber: subscriber.is_webhook,
    ),
    Command(
        "retry",
        "Retry all",
        MANAGE,
        lambda request, subscriber: services.retry_all(subscriber_id=subscriber.id),
        explanation="Tries every failed delivery now, dead letters too.",
        done="The failed deliveries are being tried again.",
        when=lambda subscriber: subscriber.deliveries.filter(finished_at=None).exists(),
    ),
    Command(
        "pause",
        "Pause",
        MANAGE,
        lambda request, subscriber: services.pause(subscriber_id=subscriber.id),
        explanation="Nothing is sent until you resume it, and nothing is lost.",
        done="The subscriber is paused.",
        when=lambda subscriber: not subscriber.paused,
    ),
    Command(
        "resume",
        "Resume",
        MANAGE,
        lambda request, subscriber: services.resume(subscriber_id=subscriber.id),
        explanation="It goes on from where it was paused.",
        done="The subscriber is running again.",
        when=lambda subscriber: subscriber.paused,
    ),
    Command(
        "rewind",
        "Rewind",
        MANAGE,
        lambda request, subscriber, position: services.rewind(subscriber_id=subscriber.id, position=position),
        form=RewindForm,
        explanation="Resends all events from this position, with the same ids. Erased data stays erased.",
        done="History is being sent again.",
        when=lambda subscriber: not subscriber.is_webhook and services.may_rewind(subscriber),
    ),
    Command(
        "rewind",
        "Rewind",
        MANAGE,
        lambda request, webhook, **fields: services.rewind(subscriber_id=webhook.id, **fields),
        form=WebhookRewindForm,
        explanation="Resends all events from this position, with the same ids. Erased data stays erased.",
        done="History is being sent again.",
        when=lambda subscriber: subscriber.is_webhook,
        initial=lambda webhook: {"personal": webhook.personal and _may_send_personal_fields()},
    ),
    Command(
        "rotate",
        "Replace the secret",
        MANAGE,
        lambda request, webhook: _show_secret(request, services.rotate_secret(subscriber_id=webhook.id)),
        explanation="For a day, each message is signed with both the old secret and the new.",
        when=lambda subscriber: subscriber.is_webhook,
    ),
    Command(
        "delete",
        "Delete",
        MANAGE,
        _delete,
        explanation="Its secret and its undelivered messages go with it. Its history stays in the ledger.",
        when=lambda subscriber: subscriber.is_webhook,
        dangerous=True,
    ),
)


@pages.page("subscribers/", name="subscribers", permission=VIEW)
def subscribers(request: HttpRequest) -> HttpResponse:
    return pages.render(
        request,
        "delivery/subscribers.html",
        "Subscribers",
        rows=[_described(each) for each in standing.standings()],
        buttons=[(ADD, reverse("admin:add_webhook"))] if request.user.has_perm(MANAGE) else [],
        trouble=heartbeats.trouble(HEARTBEAT),
    )


@pages.page("subscribers/do/add", name="add_webhook", permission=MANAGE)
def add_webhook(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, ADD, back=reverse("admin:subscribers"))


@pages.page("subscribers/<str:subscriber_id>/", name="subscriber", permission=VIEW)
def one_subscriber(request: HttpRequest, subscriber_id: str) -> HttpResponse:
    subscriber = _subscriber(subscriber_id)
    failed = [
        delivery
        for status in (Status.DEAD, Status.RETRYING)
        for delivery in subscriber.deliveries.filter(status=status).order_by("-id")[:LATEST]
    ]
    return pages.render(
        request,
        "delivery/subscriber.html",
        "Webhook" if subscriber.is_webhook else "Handler",
        row=_described(standing.standings([subscriber])[0]),
        url=standing.url_for(request.user, subscriber),
        deliveries=_for_reader(request, failed),
        buttons=[
            (command, reverse("admin:subscriber_command", args=[subscriber.id, command.name]))
            for command in COMMANDS
            if request.user.has_perm(command.permission) and command.when(subscriber)
        ],
        has_history=heads.of(SUBSCRIPTION, subscriber.id).version > 0,
        trouble=heartbeats.trouble(HEARTBEAT),
    )


@pages.page("subscribers/<str:subscriber_id>/do/<slug:name>/", name="subscriber_command", permission=MANAGE)
def subscriber_command(request: HttpRequest, subscriber_id: str, name: str) -> HttpResponse:
    subscriber = _subscriber(subscriber_id)
    for command in sorted(COMMANDS, key=lambda command: not command.when(subscriber)):
        if command.name == name:
            return ask_and_run(request, command, subscriber, back=reverse("admin:subscriber", args=[subscriber.id]))
    raise NotFound("There is no such command.")


@pages.page("dead-letters/", name="dead_letters", permission=VIEW)
def dead_letters(request: HttpRequest) -> HttpResponse:
    letters = standing.dead_letters().select_related("subscriber").order_by("-id")
    if before := as_uuid(request.GET.get("before", "")):
        letters = letters.filter(id__lt=before)
    page = list(letters[: ROWS + 1])
    return pages.render(
        request,
        "delivery/dead_letters.html",
        "Dead letters",
        deliveries=_for_reader(request, page[:ROWS]),
        older=page[ROWS - 1].id if len(page) > ROWS else None,
    )


LETTER_COMMANDS = {
    "retry": Command(
        "retry",
        "Retry",
        MANAGE,
        lambda request, letter: services.retry_dead_letter(dead_letter_id=str(letter.id)),
        explanation="It gets a full set of attempts again. Its entity's later events follow once it is delivered.",
        done="The dead letter is being tried again.",
    ),
    "skip": Command(
        "skip",
        "Skip",
        MANAGE,
        lambda request, letter: services.skip_dead_letter(dead_letter_id=str(letter.id)),
        explanation="The subscriber never gets this event. Its entity's later events are sent.",
        done="The dead letter is skipped.",
        dangerous=True,
    ),
}


@pages.page("dead-letters/<uuid:letter_id>/do/<slug:name>/", name="dead_letter_command", permission=MANAGE)
def dead_letter_command(request: HttpRequest, letter_id: Any, name: str) -> HttpResponse:
    letter = Delivery.objects.filter(id=letter_id).first()
    if letter is None or name not in LETTER_COMMANDS:
        raise NotFound("There is no such dead letter.")
    return ask_and_run(request, LETTER_COMMANDS[name], letter, back=reverse("admin:dead_letters"))


@pages.panel(pages.DASHBOARD_FIGURES, "delivery/figure.html", permission=VIEW, order=60)
def delivery_figure(request: HttpRequest) -> dict[str, Any]:
    found = standing.standings()
    return {
        "subscribers": len(found),
        "lag": max((each.lag for each in found), default=0),
        "dead_letters": sum(each.dead_letters for each in found),
        "counted": standing.COUNTED,
        "trouble": heartbeats.trouble(HEARTBEAT),
    }


def _subscriber(subscriber_id: str) -> Subscriber:
    subscriber = standing.subscribers().filter(id=checked_id(subscriber_id, "id")).first()
    if subscriber is None:
        raise NotFound("There is no such subscriber.")
    return subscriber


def _described(found: standing.Standing) -> dict[str, Any]:
    return found._asdict() | {
        "event_types": standing.event_types_of(found.subscriber),
        "waiting_since": timezone.now() - timedelta(seconds=found.lag_seconds),
        "counted": standing.COUNTED,
    }


def _for_reader(request: HttpRequest, deliveries: Iterable[Delivery]) -> list[dict[str, Any]]:
    return [
        {
            "delivery": delivery,
            "named": standing.may_see_event(request.user, delivery),
            "linked": request.user.has_perm(registry.read_permission(delivery.aggregate_type, delivery.event_type)),
            "actionable": delivery.status == Status.DEAD and request.user.has_perm(MANAGE),
        }
        for delivery in deliveries
    ]
