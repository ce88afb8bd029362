"""`entities/` and `history/`."""

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access, entities, registry, visibility
from ledger.api import filters, serializers
from ledger.api.events import PAGE_PARAMETERS, event_page
from ledger.api.pagination import page_limit, whole_number
from ledger.api.views import LogView
from ledger.errors import Invalid, NotFound
from ledger.formats import limits
from ledger.formats.ids import MAIN
from ledger.store import event_store, heads
from ledger.store.heads import Head

FORK = OpenApiParameter("fork_id", str, description="`main` by default.")


class EntityView(LogView):
    def chain(self, aggregate_type: str, aggregate_id: str) -> Head:
        access.require(self.principal, registry.read_permission(aggregate_type))
        return entities.required(heads.of(aggregate_type, aggregate_id, self.request.query_params.get("fork_id", MAIN)))


class Entity(EntityView):
    @extend_schema(
        parameters=[OpenApiParameter("version", int), OpenApiParameter("at", OpenApiTypes.DATETIME), FORK],
        responses=serializers.Entity,
    )
    def get(self, request: Request, aggregate_type: str, aggregate_id: str) -> Response:
        """An entity's state now, just after a version, or at a time."""
        version, at = whole_number(request, "version", 0, limits.LAST_VERSION), request.query_params.get("at")
        if version is not None and at is not None:
            raise Invalid("Give a version or a time, not both.", field="at")
        moment = None if at is None else filters.moment(at, "at")
        try:
            head = self.chain(aggregate_type, aggregate_id)
        except NotFound:
            on_main = version is None and request.query_params.get("fork_id", MAIN) == MAIN
            if on_main and (found := entities.known_only_by_id(aggregate_type, aggregate_id, moment)):
                return Response(found._asdict())
            raise
        snapshot = entities.snapshot(head, version=version, at=moment)
        if not visibility.withholds(self.principal, head):
            return Response(snapshot._asdict())
        withheld = visibility.withheld_fields(aggregate_type, snapshot.state)
        state = snapshot.state | dict.fromkeys(withheld)
        return Response({"version": snapshot.version, "state": state, "withheld": withheld})


class History(EntityView):
    @extend_schema(
        parameters=[
            OpenApiParameter("after", int, description="The last version that you have."),
            *PAGE_PARAMETERS,
            FORK,
        ],
        responses=serializers.EventPage,
    )
    def get(self, request: Request, aggregate_type: str, aggregate_id: str) -> Response:
        """An entity's events by version, sealed or not."""
        head = self.chain(aggregate_type, aggregate_id)
        after = whole_number(request, "after", 0, limits.LAST_VERSION) or 0
        events = next(event_store.history(head, after + 1, after + page_limit(request)), [])
        last = after + len(events)
        return event_page(self, events, next_after=last if last < head.version else None)
