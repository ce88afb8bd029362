"""`events/`: appending, the feed, and proofs."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from drf_spectacular.utils import OpenApiParameter, PolymorphicProxySerializer, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ledger import access, reading, registry, visibility
from ledger.api import idempotency, serializers
from ledger.api.codecs import BatchParser
from ledger.api.pagination import page_limit, whole_number
from ledger.api.views import ApiView, LogView
from ledger.errors import IdempotencyConflict, Invalid, InvalidTransition
from ledger.formats import limits, oversize
from ledger.formats.envelope import StoredEvent
from ledger.formats.ids import MAIN
from ledger.log import backlog, cosigned, tree
from ledger.recorder import NewEvent, Receipt, draft_all, operation_key, record_drafts
from ledger.store import event_store
from ledger.store.heads import key_scope

PAGE_PARAMETERS = [
    OpenApiParameter("limit", int, description="At most 1,000; a page of large events is shorter."),
    OpenApiParameter("view", str, enum=["full", "summary"], description="`summary` leaves payloads out."),
]


def one_or_many(shape: Any) -> PolymorphicProxySerializer:
    return PolymorphicProxySerializer(f"{shape.__name__}OrBatch", [shape, shape(many=True)], None, many=False)


def event_page(view: ApiView, events: Sequence[StoredEvent], *, next_after: int | None) -> Response:
    shown = view.request.query_params.get("view", "full")
    if shown not in ("full", "summary"):
        raise Invalid("Must be full or summary.", field="view")
    link = None if next_after is None else replace_query_param(view.request.build_absolute_uri(), "after", next_after)
    return Response({"results": _documents(view.principal, events, payloads=shown == "full"), "next": link})


def _documents(reader: access.Principal, events: Sequence[StoredEvent], *, payloads: bool) -> list[dict[str, Any]]:
    """An event that the reader may not read shows as its position and hash only."""
    allowed = [event for event in events if reading.may_read(reader, event)]
    whole = visibility.opened(reader, allowed, parse=False) if payloads else None
    shown = map(reading.summary, allowed) if whole is None else (event.document() for event in whole)
    by_id = {document["event_id"]: document for document in shown}
    return [
        by_id.get(event.event_id) or {"position": event.position, "audit_hash": event.audit_hash.hex()}
        for event in events
    ]


class Events(ApiView):
    requires = {"get": access.READ_LOG, "post": access.APPEND}
    caller_acts = False
    parser_classes = [BatchParser]

    @extend_schema(
        operation_id="events_list",
        parameters=[OpenApiParameter("after", int, description="The last position that you have."), *PAGE_PARAMETERS],
        responses=serializers.EventPage,
    )
    def get(self, request: Request) -> Response:
        """The sealed feed, in order."""
        after = whole_number(request, "after", -1, limits.LAST_POSITION)
        events = event_store.sealed(0 if after is None else after + 1, page_limit(request))
        last = events[-1].position if events else None
        return event_page(self, events, next_after=last if last is not None and last + 1 < tree.size() else None)

    @extend_schema(request=one_or_many(serializers.NewEvent), responses={201: one_or_many(serializers.Receipt)})
    def post(self, request: Request) -> Response:
        """Append one event, or an array of them, all or none."""
        body: Any = request.data
        is_batch = isinstance(body, list | Iterator)
        if isinstance(body, list) and len(body) > limits.BATCH_EVENTS:
            raise oversize.BatchTooLarge
        receipts = _append(request, body if is_batch else [body], is_batch=is_batch)
        documents = [receipt.document() for receipt in receipts]
        return Response(
            documents if is_batch else documents[0], status=200 if all(r.repeated for r in receipts) else 201
        )


class OneEvent(LogView):
    @extend_schema(responses=serializers.Event)
    def get(self, request: Request, event_id: str) -> Response:
        event = reading.stored_event(event_id)
        access.require(self.principal, registry.read_permission(event.aggregate_type, event.event_type))
        return Response(visibility.opened(self.principal, [event], parse=False)[0].document())


class EventProof(LogView):
    @extend_schema(responses=serializers.Proof)
    def get(self, request: Request, event_id: str) -> Response:
        """An inclusion proof against the latest checkpoint."""
        event = reading.stored_event(event_id)
        if event.fork_id != MAIN:
            raise InvalidTransition("A fork's events have no position and no proof.")
        return Response(cosigned.proof_document(backlog.position_of(event)))


def _append(request: Request, items: Iterable[Any], *, is_batch: bool) -> list[Receipt]:
    """Record the events. Those with no idempotency key get one from the header, so the recorder compares repeats."""
    key = idempotency.key_of(request)
    own_keys: list[Any] = []

    def keyed(item: Any) -> NewEvent:
        event, index = NewEvent.from_json(item), len(own_keys)
        own_keys.append(event.idempotency_key)
        if key is not None and event.idempotency_key is None:
            event.idempotency_key = operation_key("batch", key, index) if index else key
        return event

    drafts = draft_all(map(keyed, items))
    if not drafts:
        raise Invalid("The array holds no events.")
    if key is None or (not is_batch and drafts[0].idempotency_key == key):
        return record_drafts(drafts)
    receipts: list[Receipt] = []

    def work() -> int:
        receipts[:] = record_drafts(drafts)
        # The key was used before for a single event, which stores no `RequestKey` to conflict with.
        if len(drafts) > 1 and own_keys[0] is None and receipts[0].repeated:
            raise IdempotencyConflict(field=idempotency.HEADER)
        return len(receipts)

    scope = key_scope({draft.fork_id for draft in drafts})
    idempotency.once(request, work, public=[ascii(own_key) for own_key in own_keys], scope=scope, shared=True)
    return receipts or record_drafts(drafts)
