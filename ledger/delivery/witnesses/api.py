"""`witnesses/`"""

from typing import Any

from rest_framework import serializers as s

from ledger.api.views import AggregateViewSet, routes
from ledger.delivery.witnesses import acts
from ledger.delivery.witnesses.models import Witness


def _of_contact(field: type[s.Field[Any, Any, Any, Any]], name: str, help_text: str) -> Any:
    return field(source=f"contact.{name}", allow_null=True, help_text=help_text)


class WitnessSerializer(s.Serializer[Any]):
    id = s.CharField()
    name = s.CharField()
    url = s.CharField()
    key = s.CharField()
    status = s.CharField(help_text="waiting, cosigning, failing, alarm or removed.")
    size = _of_contact(s.IntegerField, "size", "How many events it has cosigned.")
    cosigned_at = _of_contact(s.DateTimeField, "cosigned_at", "By its own clock.")
    log_key = _of_contact(s.CharField, "verifier_key", "The last of our keys that it accepted, or was offered.")
    last_error = _of_contact(s.CharField, "error", "Empty unless the last request failed.")
    alarm = _of_contact(s.CharField, "alarm", "Empty unless it has seen another history.")
    created_at = s.DateTimeField()


class Witnesses(AggregateViewSet):
    """Those that are asked to cosign the log. A removed one leaves the list, and keeps its path."""

    queryset = Witness.objects.filter(removed=False)
    serializer_class = WitnessSerializer
    acts = (acts.ADD, acts.REMOVE)


urlpatterns = routes(witnesses=Witnesses)
