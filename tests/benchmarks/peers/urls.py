from django.urls import path
from rest_framework.parsers import JSONParser
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response
from rest_framework.views import APIView

from config.urls import urlpatterns as product
from tests.benchmarks.peers.models import BareEvent


class Bare(APIView):
    """A DRF view with one INSERT, and no authentication."""

    schema = None
    authentication_classes = permission_classes = ()
    parser_classes = (JSONParser,)
    renderer_classes = (JSONRenderer,)

    def post(self, request):
        payload = JSONRenderer().render(request.data["payload"])
        return Response(
            {"id": BareEvent.objects.create(aggregate_id=request.data["aggregate_id"], payload=payload).id}, 201
        )


urlpatterns = [path("api/v1/bare/", Bare.as_view()), *product]
