from django.urls import path, register_converter
from django.urls.converters import PathConverter

from ledger.api import entities, events, log


class AnyText(PathConverter):
    """An id is any text, slashes and line breaks included."""

    regex = r"[\s\S]+"


register_converter(AnyText, "text")

urlpatterns = [
    path("events/", events.Events.as_view()),
    path("events/<str:event_id>/", events.OneEvent.as_view()),
    path("events/<str:event_id>/proof/", events.EventProof.as_view(), name="event-proof"),
    path("entities/<str:aggregate_type>/<text:aggregate_id>/", entities.Entity.as_view()),
    path("history/<str:aggregate_type>/<text:aggregate_id>/", entities.History.as_view()),
    path("log/checkpoint/", log.LatestCheckpoint.as_view(), name="log-checkpoint"),
    path("log/key/", log.VerifierKey.as_view(), name="log-key"),
    path("log/keys/", log.VerifierKeys.as_view(), name="log-keys"),
    path("log/consistency/", log.Consistency.as_view()),
]
