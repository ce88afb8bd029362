from typing import Any

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from attachments import acts, permissions, services
from attachments.api.multipart import FORM_BYTES, UploadParser
from attachments.models import Attachment, Status, with_blocks
from attachments.services import downloads
from attachments.storage import files
from ledger import access, entities, visibility
from ledger.acts.inputs import IdField, Input, MemberIdField
from ledger.api import bodies, idempotency
from ledger.api.views import AggregateViewSet, routes
from ledger.errors import Invalid


class AttachmentSerializer(serializers.ModelSerializer[Attachment]):
    status = serializers.CharField(help_text=f"One of: {', '.join(Status.values)}.")
    engines = serializers.ListField(child=serializers.CharField(), help_text="Those that ran in the latest scan.")
    blocked = serializers.BooleanField(read_only=True, help_text="Whether its hash is on the blocklist.")

    class Meta:
        model = Attachment
        fields = (
            *("id", "status", "owner_user_id", "post_id", "item_id", "file_name", "media_type", "byte_size", "sha256"),
            *("object_key", "scan_status", "engines", "virus_checked", "finding", "reason", "stored"),
            *("hidden", "blocked", "created_at", "updated_at"),
        )

    def to_representation(self, attachment: Attachment) -> dict[str, Any]:
        shown = super().to_representation(attachment)
        if access.is_platform(self.context["request"].user) or not visibility.is_private(attachment):
            return shown
        return shown | dict.fromkeys(attachment.personal_fields)


class AttachmentUpload(Input):
    file = serializers.FileField(allow_empty_file=True)
    owner_user_id = MemberIdField()
    post_id = IdField(required=False, allow_null=True)
    item_id = IdField(required=False, allow_null=True)
    observed = serializers.BooleanField(
        required=False, allow_null=True, help_text="It is on the platform already, so no suspension refuses it."
    )


class FileVersion(serializers.Serializer[Any]):
    original = serializers.BooleanField(
        default=False, help_text="The bytes as uploaded, for moderators and auditors. It is recorded."
    )


class Attachments(AggregateViewSet):
    queryset = with_blocks()
    serializer_class = AttachmentSerializer
    filterset_fields = ("status", "owner_user_id", "post_id", "item_id")
    requires = {"create": permissions.UPLOAD, "content": permissions.VIEW}
    acts = acts.ON_A_FILE

    def filter_queryset(self, queryset: Any) -> Any:
        found = super().filter_queryset(queryset)
        return found if access.is_platform(self.principal) else visibility.public(found)

    def get_parsers(self) -> list[Any]:
        uploading = getattr(self, "action_map", {}).get("post") == "create"
        return [UploadParser()] if uploading else super().get_parsers()

    def admit_body(self, request: Request) -> None:
        if self.action != "create":
            return super().admit_body(request)
        return bodies.require(
            request, services.FILE_BYTES + FORM_BYTES, services.FileTooLarge().message, is_streamed=True
        )

    @extend_schema(request=AttachmentUpload, responses={201: AttachmentSerializer})
    def create(self, request: Request) -> Response:
        """Upload a file. It is pending until it has been scanned."""
        if not request.content_type.lower().startswith(UploadParser.media_type):
            raise Invalid("Send it in a multipart/form-data body.", field="file")
        body = AttachmentUpload(data=request.data)
        body.is_valid(raise_exception=True)
        given: dict[str, Any] = {"post_id": None, **body.validated_data}
        sent, observed = given.pop("file"), bool(given.pop("observed", None))
        attachment_id, repeated = idempotency.once(
            request,
            lambda: services.upload(file=sent.file, file_name=sent.name, observed=observed, **given).id,
            public=given,
            personal=[sent.name, files.sha256_of(sent.file)] if idempotency.key_of(request) else None,
        )
        return Response(
            self.get_serializer(entities.get(Attachment, attachment_id)).data, status=200 if repeated else 201
        )

    @extend_schema(parameters=[FileVersion], responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(detail=True)
    def content(self, request: Request, pk: str) -> FileResponse:
        """An available file, without a photo's location. Staff can get a withheld one, and that is recorded."""
        version = FileVersion(data=request.query_params)
        version.is_valid(raise_exception=True)
        return downloads.content(self.principal, pk, **version.validated_data)


urlpatterns = routes(attachments=Attachments)
