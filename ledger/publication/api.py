"""`publication/`"""

from typing import Any

from django.urls import path
from rest_framework import serializers as s
from rest_framework.request import Request
from rest_framework.response import Response

from ledger import access
from ledger.acts import Act
from ledger.acts.inputs import Input
from ledger.api.views import WorkflowViewSet
from ledger.errors import Invalid
from ledger.publication.events import PublicationSet
from ledger.publication.models import Publication
from ledger.recorder import WorkflowEvent, record_steps

READ = "publication.view_publication"


class Switches(Input):
    log = s.BooleanField(
        label="Anybody can check the log at /log/checkpoint",
        help_text="It holds only hashes, but shows how many events there are, and how fast they come.",
        required=False,
    )
    notices = s.BooleanField(label="Anybody can give notice at /notice/", required=False)


class PublicationSerializer(s.Serializer[Any]):
    log = s.BooleanField()
    notices = s.BooleanField()


def publish(**switches: bool) -> Publication:
    if not switches:
        raise Invalid(f"Give one of: {', '.join(PublicationSet.__struct_fields__)}.")
    return record_steps(WorkflowEvent(Publication.ID, PublicationSet(**switches)))


PUBLISH = Act(
    "publish",
    "Choose what is public",
    access.permission("publication.publish", "Choose what is open to people with no login"),
    publish,
    Switches,
    explanation="What you turn on is open to anybody who can reach this server, with no login.",
    done="It is saved.",
)


class Publishing(WorkflowViewSet):
    queryset = Publication.objects.all()
    serializer_class = PublicationSerializer
    requires = {"retrieve": READ}
    acts = (PUBLISH,)

    def retrieve(self, request: Request) -> Response:
        """What is open to people with no login."""
        return Response(self.get_serializer(Publication.current()).data)


urlpatterns = [path("publication/", Publishing.as_view({"get": "retrieve", "post": "create"}))]
