"""The subscribers' pages: how each is doing, its failed deliveries, and the operator's commands."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from ledger import registry
from ledger.admin import pages
from ledger.admin.commands import Command, ask_and_run, commands_of, named
from ledger.admin.navigation import Entry
from ledger.delivery import acts, services, standing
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


def _may_send_personal_fields() -> bool:
    return services.may_send_personal_fields(authority.current_caller())


def _show_secret(request: HttpRequest, webhook: Subscriber) -> HttpResponse:
    return pages.render(
        request,
        "delivery/secret.html",
        "Signing secret",
        webhook=webhook,
        unmatched=standing.unmatched_types(webhook).items(),
    )


def _after_edit(request: HttpRequest, webhook: Subscriber) -> HttpResponse | Subscriber:
    return _show_secret(request, webhook) if hasattr(webhook, "secret") else webhook


def _show_stream(request: HttpRequest, stream: Subscriber) -> HttpResponse:
    messages.success(request, "The stream is added. Send a test to see whether its broker takes messages.")
    return redirect("admin:subscriber", stream.id)


def _keeps_personal_fields(subscription: Subscriber) -> bool:
    return subscription.personal and _may_send_personal_fields()


def _as_it_is(subscription: Subscriber) -> dict[str, Any]:
    # The URL starts empty: its path may be a credential, which must not follow an edited host.
    event_types = ", ".join(standing.event_types_of(subscription))
    return {"url": "", "event_types": event_types, "personal": _keeps_personal_fields(subscription)}


def _where_it_stands(request: HttpRequest, subscriber: Subscriber) -> list[str]:
    loses = subscriber.is_subscription and subscriber.personal and not _may_send_personal_fields()
    row = _described(request, standing.standings([subscriber])[0])
    return [render_to_string("delivery/before_change.html", {"row": row, "loses_personal_fields": loses})]


def _send_test(request: HttpRequest, subscription: Subscriber) -> None:
    event_id = services.record_test(subscriber_id=subscription.id)

    def send() -> None:
        if error := services.send_test(event_id=event_id):
            raise InvalidTransition(f"The test was not delivered. {error}")

    transaction.on_commit(send)


def _delete(request: HttpRequest, subscription: Subscriber) -> HttpResponse:
    services.delete_subscription(subscriber_id=subscription.id)
    messages.success(request, f"The {subscription.noun} is deleted.")
    return redirect("admin:subscribers")


ADD_WEBHOOK = Command.of(acts.ADD_WEBHOOK, then=_show_secret, initial=lambda: {"personal": _may_send_personal_fields()})
ADD_STREAM = Command.of(acts.ADD_STREAM, then=_show_stream)
COMMANDS = (
    Command(
        "test",
        "Send a test",
        MANAGE,
        _send_test,
        explanation="Sends one message of the type outbox.test_sent, and waits for the answer.",
        done="The receiver took the test.",
        when=lambda subscriber: subscriber.is_subscription,
    ),
    Command.of(acts.EDIT_WEBHOOK, then=_after_edit, initial=_as_it_is, panels=_where_it_stands),
    Command.of(acts.EDIT_STREAM, initial=_as_it_is, panels=_where_it_stands),
    *commands_of(acts.RETRY_ALL, acts.PAUSE, acts.RESUME),
    Command.of(
        replace(acts.REWIND, asks=("position", "skip")),
        when=lambda each: not each.is_subscription and services.may_rewind(each),
        panels=_where_it_stands,
    ),
    Command.of(acts.REWIND, initial=lambda each: {"personal": _keeps_personal_fields(each)}, panels=_where_it_stands),
    Command.of(acts.ROTATE_SECRET, then=_show_secret),
    Command(
        "delete",
        "Delete",
        MANAGE,
        _delete,
        explanation="Its secrets and its undelivered messages go with it. Its history stays in the ledger.",
        when=lambda subscriber: subscriber.is_subscription,
        dangerous=True,
    ),
)


@pages.page(
    "subscribers/", name="subscribers", permission=VIEW, sidebar=Entry("Operations", "Subscribers", "webhook", 20)
)
def subscribers(request: HttpRequest) -> HttpResponse:
    adding = [(ADD_WEBHOOK, reverse("admin:add_webhook")), (ADD_STREAM, reverse("admin:add_stream"))]
    # The operator's own come before ModLedger's many handlers.
    found = sorted(standing.standings(), key=lambda each: not each.subscriber.is_subscription)
    return pages.render(
        request,
        "delivery/subscribers.html",
        "Subscribers",
        rows=[_described(request, each) for each in found],
        buttons=adding if request.user.has_perm(MANAGE) else [],
        trouble=heartbeats.trouble(HEARTBEAT),
    )


@pages.page("subscribers/do/add", name="add_webhook", permission=MANAGE)
def add_webhook(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, ADD_WEBHOOK, back=reverse("admin:subscribers"))


@pages.page("subscribers/do/add-stream", name="add_stream", permission=MANAGE)
def add_stream(request: HttpRequest) -> HttpResponse:
    return ask_and_run(request, ADD_STREAM, back=reverse("admin:subscribers"))


@pages.page("subscribers/<str:subscriber_id>/", name="subscriber", permission=VIEW)
def one_subscriber(request: HttpRequest, subscriber_id: str) -> HttpResponse:
    subscriber = services.get(checked_id(subscriber_id, "id"))
    failed = [
        delivery
        for status in (Status.DEAD, Status.RETRYING)
        for delivery in subscriber.deliveries.filter(status=status).order_by("-id")[:LATEST]
    ]
    return pages.render(
        request,
        "delivery/subscriber.html",
        str(subscriber),
        row=_described(request, standing.standings([subscriber])[0]),
        broker=standing.broker_for(request.user, subscriber),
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
    subscriber = services.get(checked_id(subscriber_id, "id"))
    command = named(sorted(COMMANDS, key=lambda command: not command.when(subscriber)), name)
    return ask_and_run(request, command, subscriber, back=reverse("admin:subscriber", args=[subscriber.id]))


@pages.page(
    "dead-letters/",
    name="dead_letters",
    permission=VIEW,
    sidebar=Entry(
        "Operations",
        "Dead letters",
        "unsubscribe",
        21,
        lambda request: standing.dead_letters()[: standing.COUNTED].count(),
    ),
)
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


LETTER_COMMANDS = commands_of(*acts.ON_A_DEAD_LETTER)


@pages.page("dead-letters/<uuid:letter_id>/do/<slug:name>/", name="dead_letter_command", permission=MANAGE)
def dead_letter_command(request: HttpRequest, letter_id: Any, name: str) -> HttpResponse:
    letter = Delivery.objects.filter(id=letter_id).first()
    if letter is None:
        raise NotFound("There is no such dead letter.")
    return ask_and_run(request, named(LETTER_COMMANDS, name), letter, back=reverse("admin:dead_letters"))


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


def _described(request: HttpRequest, found: standing.Standing) -> dict[str, Any]:
    return found._asdict() | {
        "url": standing.url_for(request.user, found.subscriber),
        "unmatched": standing.unmatched_types(found.subscriber).items(),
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
