"""`forks/`."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.acts import Act
from ledger.acts.inputs import IdField, Input
from ledger.api.views import WorkflowViewSet, routes
from ledger.formats import limits
from ledger.operations.forks import services
from ledger.operations.forks.models import Fork


class ForkReport(serializers.Serializer[Any]):
    def get_fields(self) -> dict[str, Any]:
        # `source` is also an attribute of every DRF field, so it cannot be declared on the class.
        text = {name: serializers.CharField() for name in ("source", "origin", "root_hash", "report_hash")}
        return text | {"position": serializers.IntegerField(allow_null=True)}


class ForkSerializer(serializers.ModelSerializer[Fork]):
    id = serializers.CharField(source="name", help_text="Its name, which is what `fork_id` takes.")
    status = serializers.CharField(help_text="`open`, `wiping` or `wiped`.")
    report = ForkReport()

    class Meta:
        model = Fork
        fields = ("id", "name", "status", "position", "report", "created_by", "created_at")


class ForkInput(Input):
    name = IdField(help_text="Letters, digits, _, - and . The platform sends it as fork_id.")
    position = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=limits.LAST_POSITION,
        help_text="The last position of main that it reads; the latest by default.",
    )


CREATE = Act(
    "create",
    "Create a fork",
    services.MANAGE,
    services.create,
    ForkInput,
    status=201,
    explanation="A fork reads main up to a position, and then its own events. It never changes main.",
    done="The fork is ready.",
)


class Forks(mixins.ListModelMixin, mixins.RetrieveModelMixin, WorkflowViewSet):
    requires = {"list": services.VIEW, "retrieve": services.VIEW, "destroy": services.MANAGE}
    acts = (CREATE,)
    queryset = Fork.objects.all()
    serializer_class = ForkSerializer
    lookup_field = "name"

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return services.existing()

    def get_object(self) -> Fork:
        return services.named(self.kwargs["name"])

    @extend_schema(request=None, responses={200: ForkSerializer, 202: ForkSerializer})
    def destroy(self, request: Request, name: str) -> Response:
        """Wipe a fork. A large one answers 202, and is `wiping` until its job ends."""
        response = self.perform(Input, services.wipe, name=name)
        if response.data["status"] == Fork.Status.WIPING:
            response.status_code = 202
        return response


urlpatterns = routes(forks=Forks)
