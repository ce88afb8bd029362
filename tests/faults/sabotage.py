"""Ways to break the product on purpose, each named for the check that must notice.

They are patched into the processes of one run. The product has no switch for any of them.
"""

from dataclasses import replace
from importlib import import_module
from types import SimpleNamespace

from django.core.mail import EmailMessage
from django.db import transaction

from ledger import db
from ledger.api import events as api
from ledger.api import idempotency, problems
from ledger.delivery import handlers
from ledger.delivery.streams.sender import Stream
from ledger.delivery.webhooks.sender import Webhook
from ledger.delivery.witnesses import rounds
from ledger.errors import LedgerError
from ledger.jobs import kinds
from ledger.log import relay
from ledger.recorder import NewEvent, appender, optimistic, record
from ledger.runtime import heartbeats
from ledger.site.middleware import Outages
from ledger.state import state_tables
from moderation.automation import measures
from moderation.connectors import enforcements
from moderation.transparency.database import client as database_client

BREAKS = {}


def apply(names):
    for name in names:
        BREAKS[name]()


def breaks(function):
    BREAKS[function.__name__] = function
    return function


def _wrap(owner, name):
    """Replace a function with one that gets the real one first."""

    def patch(broken):
        real = getattr(owner, name)
        setattr(owner, name, lambda *arguments, **options: broken(real, *arguments, **options))

    return patch


@breaks
def acknowledged():
    """Gives a receipt for a till's count, and rolls it back."""

    @_wrap(api, "record_drafts")
    def lose(real, events):
        if events[0].event_type != "till.counted":
            return real(events)
        with transaction.atomic():
            receipts = real(events)
            transaction.set_rollback(True)
        return [receipt.as_repeat() for receipt in receipts]


@breaks
def once():
    """Ignores the idempotency key of a single event."""

    @_wrap(idempotency, "key_of")
    def forget(real, request):
        return None if isinstance(request.data, dict) and "payload" in request.data else real(request)


@breaks
def refused():
    """Keeps the first event of a batch that it refuses."""

    @_wrap(api, "_append")
    def keep_first(real, request, events, **options):
        try:
            return real(request, events, **options)
        except LedgerError:
            record(NewEvent.from_json(events[0]))
            raise


@breaks
def answers():
    """Answers 500 to the first request that it refuses."""
    statuses = iter([500])

    @_wrap(problems, "response")
    def fail(real, error, status=None):
        return real(error, next(statuses, status) if error.status < 500 else status)


@breaks
def outage():
    """Leaves Retry-After out of the admin's 503."""

    @_wrap(Outages, "__call__")
    def strip(real, self, request):
        answer = real(self, request)
        if request.path == "/admin/":
            answer.headers.pop("Retry-After")
        return answer


@breaks
def positions():
    """The relay passes over entries, as one that followed a sequence number would."""

    @_wrap(relay, "_seal")
    def skip(real, sound, frontier):
        skipped = [entry for entry in sound[1:] if entry[-1].event_type == "order.paid"][:1]
        db.rows(relay.SQL["done"], [[entry[0] for entry in skipped]])
        real([entry for entry in sound if entry not in skipped], frontier)


@breaks
def checkpoints():
    """The relay also signs for another tree."""

    @_wrap(relay, "publish")
    def equivocate(real, size, root):
        real(size, root[::-1])
        real(size, root)


@breaks
def webhook():
    """Counts the tills' events as sent."""

    @_wrap(Webhook, "send")
    def drop(real, self, stored):
        real(self, [event for event in stored if event.aggregate_type != "till"])


@breaks
def stream():
    """Counts the tills' events as acknowledged."""

    @_wrap(Stream, "send")
    def drop(real, self, stored):
        if kept := [event for event in stored if event.aggregate_type != "till"]:
            real(self, kept)


@breaks
def subscribers():
    """The Python subscribers miss half of each batch. A later edit could make up for a single event."""
    for name, handler in handlers.registered.items():
        if handler.batch:
            handlers.registered[name] = replace(
                handler, function=lambda events, real=handler.function: real(events[: len(events) // 2])
            )


@breaks
def automations():
    """Matches are found, and not acted on."""
    measures.record_match = lambda *arguments: None


@breaks
def connection():
    """No decision is sent to the forum."""
    enforcements.request = lambda *arguments, **options: None


@breaks
def statements():
    """Counts statements as accepted without sending them."""
    database_client.Client.submit = lambda self, statements: {}


@breaks
def mail():
    """Counts messages as sent."""
    EmailMessage.send = lambda self, **options: 1


@breaks
def cosigned():
    """The witness is never asked."""
    rounds.start = lambda **options: []


@breaks
def jobs():
    """A worker gives up on replays."""

    def give_up(job):
        if job.context["recorded_by"].startswith("token:"):
            raise LedgerError("Given up.")
        return real.step(job)

    real = kinds.registered["replay"]
    kinds.registered["replay"] = real._replace(step=give_up)


@breaks
def erasure():
    """Destroys the keys, and leaves the text in the state tables."""
    import_module("ledger.erasure").state_tables = SimpleNamespace(store=lambda states: None)


@breaks
def leases():
    """Lets a transaction idle for ever."""
    db.bound_transaction = lambda seconds: None


@breaks
def processes():
    """The relay ends when it loses the database."""

    @_wrap(heartbeats, "beat")
    def end(real, name, problem=""):
        if problem:
            raise SystemExit(1)
        real(name, problem)


@breaks
def recovery():
    """The worker is never heard from."""

    @_wrap(heartbeats, "beat")
    def keep_silent(real, name, problem=""):
        if name != "worker":
            real(name, problem)


@breaks
def verify():
    """The relay files the tills' events under another type."""

    @_wrap(relay.event_counts, "ids_for")
    def misfile(real, pairs):
        ids = real(pairs | {("till", "till.jammed")})
        return ids | {("till", "till.rang"): ids["till", "till.jammed"]}


@breaks
def replay():
    """Does not store the state of edited posts."""

    def skip_edits(real, states):
        return real([state for state in states if state.aggregate_type != "post" or state.version == 1])

    recorders = appender.state_tables = optimistic.state_tables = SimpleNamespace(**vars(state_tables))
    _wrap(recorders, "store")(skip_edits)
    _wrap(recorders, "upserts")(skip_edits)
