"""The bases of all REST views: permissions by declaration, the ledger's context, and repeated requests."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.mixins import ListModelMixin, RetrieveModelMixin
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.views import APIView
from rest_framework.viewsets import GenericViewSet

from ledger import access, entities, registry
from ledger.acts import Act
from ledger.acts.inputs import Input, PersonalObject, PersonalText
from ledger.aggregates import Aggregate
from ledger.api import bodies, filters, idempotency, query
from ledger.formats import limits
from ledger.formats.ids import new_id
from ledger.runtime import context


class ApiView(APIView):
    # The permission for each method, or for each action of a view set. One that is left out is refused.
    requires: ClassVar[dict[str, str]] = {}
    # Whether the caller is the actor of what it records. The platform's events name their own actors.
    caller_acts = True
    http_method_names = ["get", "post", "delete", "head"]

    @property
    def principal(self) -> Any:
        """The staff account or token that sent the request."""
        return self.request.user

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with ExitStack() as self._request_scope:
            return super().dispatch(request, *args, **kwargs)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        method = (request.method or "").lower().replace("head", "get")
        if method in self.http_method_names and hasattr(self, method):
            handler = getattr(self, "action", None) or method
            access.require(self.principal, self.requires.get(handler, "none declared"))
            query.check(request, self, handler)
        self.admit_body(request)
        caller = self.principal.id
        own_act = {"actor_id": caller, "correlation_id": new_id()} if self.caller_acts else {}
        self._request_scope.enter_context(context.acting(recorded_by=caller, **own_act))

    def admit_body(self, request: Request) -> None:
        bodies.require(request, limits.BATCH_BYTES, "A request holds at most 16 MiB.")


class LogView(ApiView):
    requires = {"get": access.READ_LOG}


class WorkflowViewSet(ApiView, GenericViewSet[Any]):
    """A resource whose writes are calls of services. Mix in DRF's list and retrieve as needed."""

    lookup_value_regex = "[^/]+"
    # Each gets its route, its permission and its schema.
    acts: ClassVar[Sequence[Act]] = ()

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for act in vars(cls).get("acts", ()):
            view = _view_of(act, cls)
            setattr(cls, view.__name__, view)
            cls.requires = cls.requires | {view.__name__: act.permission}

    def paginate_queryset(self, queryset: Any) -> Any:
        # These filters are applied here because a view set may replace `filter_queryset` altogether.
        if self.action == "list" and isinstance(queryset, QuerySet):
            queryset = filters.ByTimeAndPerson().filter_queryset(self.request, queryset, self)
        return super().paginate_queryset(queryset)

    def perform(
        self, body: type[Input], service: Callable[..., Any], *, status: int = 200, **arguments: Any
    ) -> Response:
        """Call a service with the body's fields, once for each Idempotency-Key, and show what it returns.

        A service that returns something which existed already can set `repeated` on it, to answer 200.
        """
        serializer = body(data=self.request.data)
        serializer.is_valid(raise_exception=True)
        given = serializer.validated_data
        personal = {
            name: given[name]
            for name, field in serializer.fields.items()
            if isinstance(field, PersonalText | PersonalObject) and name in given
        }
        public = {name: name in personal or value for name, value in given.items()}
        made = []

        def work() -> str:
            made.append(service(**given, **arguments))
            return str(made[-1].pk)

        key, repeated = idempotency.once(self.request, work, public=public, personal=personal)
        resource = self._again(key) if repeated else made[-1]
        existed = repeated or getattr(resource, "repeated", False)
        return Response(self.get_serializer(resource).data, status=200 if existed else status)

    def _again(self, key: str) -> Any:
        rows = self.get_queryset()
        found = rows.filter(pk=key).first()
        # An aggregate's row may be gone until the next replay.
        return found or (entities.get(rows.model, key) if issubclass(rows.model, Aggregate) else rows.get(pk=key))


class AggregateViewSet(ListModelMixin, RetrieveModelMixin, WorkflowViewSet):
    """Lists and shows the aggregates of its `queryset` to whoever may read their type."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        if cls.queryset is not None:
            permission = registry.read_permission(cls.queryset.model.aggregate_type)
            cls.requires = dict.fromkeys(("list", "retrieve"), permission) | cls.requires
        super().__init_subclass__(**kwargs)

    def get_object(self) -> Any:
        return entities.get(self.get_queryset().model, self.kwargs["pk"])


def _view_of(act: Act, view_set: type[WorkflowViewSet]) -> Any:
    """Make an act's view method. An act named `delete` becomes the resource's `DELETE`."""

    def view(self: WorkflowViewSet, request: Request, **path: str) -> Response:
        arguments = act.arguments(self.principal, next(iter(path.values()), None))
        return self.perform(act.input, act.service, status=act.status, **arguments)

    view.__doc__ = f"{act.label}. {act.explanation}"
    view.__name__ = "destroy" if act.name == "delete" else act.name.replace("-", "_") if act.subject else "create"
    if view.__name__ not in ("create", "destroy"):
        action(["post"], detail=True, url_path=act.name)(view)
    body = None if act.input is Input else act.input
    return extend_schema(request=body, responses={act.status: view_set.serializer_class})(view)


def routes(**view_sets: type[WorkflowViewSet]) -> list[Any]:
    """URL patterns by prefix. In a name, `__` stands for a slash and `_` for a hyphen."""
    router = SimpleRouter()
    for name, view_set in view_sets.items():
        router.register(name.replace("__", "/").replace("_", "-"), view_set, basename=name)
    return router.urls
