"""`log/`: what an outsider needs to check the log."""

from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from ledger.api import serializers
from ledger.api.pagination import whole_number
from ledger.api.views import LogView
from ledger.errors import Invalid
from ledger.keys import keyring
from ledger.log import cosigned, tree

TEXT = "text/plain; charset=utf-8"


class LatestCheckpoint(LogView):
    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """The latest checkpoint, as a C2SP signed note, with any cosignatures that it has yet."""
        return HttpResponse(cosigned.latest().note, content_type=TEXT)


class VerifierKey(LogView):
    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """The public key that checks checkpoints and receipts."""
        return HttpResponse(f"{keyring.signer().verifier}\n", content_type=TEXT)


class VerifierKeys(LogView):
    @extend_schema(responses={(200, "text/plain"): OpenApiTypes.STR})
    def get(self, request: Request) -> HttpResponse:
        """Every key that has signed, one a line: the current one, then the retired ones."""
        return HttpResponse("".join(f"{verifier}\n" for verifier in keyring.verifiers()), content_type=TEXT)


class Consistency(LogView):
    @extend_schema(
        parameters=[
            OpenApiParameter("from", int, required=True),
            OpenApiParameter("to", int, description="The latest size by default."),
        ],
        responses=serializers.Consistency,
    )
    def get(self, request: Request) -> Response:
        """Proof that the tree of one size is the start of the tree of another."""
        size = tree.size()
        if (to := whole_number(request, "to", 0, size)) is not None:
            size = to
        if (old_size := whole_number(request, "from", 0, size)) is None:
            raise Invalid("Is required.", field="from")
        return Response({"hashes": tree.in_base64(tree.consistency_proof(old_size, size))})
