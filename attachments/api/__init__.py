from typing import Any

from django.http import FileResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from attachments import permissions, services
from attachments.api.multipart import FORM_BYTES, UploadParser
from attachments.models import Attachment, Status
from attachments.services import downloads
from attachments.storage import files
from ledger import entities
from ledger.api import bodies, idempotency
from ledger.api.inputs import IdField, Input, MemberIdField, PersonalText
from ledger.api.views import WorkflowViewSet, routes
from ledger.errors import Invalid


class AttachmentSerializer(serializers.ModelSerializer[Attachment]):
    status = serializers.CharField(help_text=f"One of: {', '.join(Status.values)}.")
    engines = serializers.ListField(child=serializers.CharField(), help_text="Those that ran in the latest scan.")

    class Meta:
        model = Attachment
        fields = (
            *("id", "status", "owner_user_id", "post_id", "file_name", "media_type", "byte_size", "sha256"),
            *(
                "object_key",
                "scan_status",
                "engines",
                "virus_checked",
                "finding",
                "reason",
                "stored",
                "created_at",
                "updated_at",
            ),
        )


class AttachmentUpload(Input):
    file = serializers.FileField(allow_empty_file=True)
    owner_user_id = MemberIdField()
    post_id = IdField(required=False, allow_null=True)


class AttachmentReview(Input):
    reason = PersonalText()


class AttachmentDeletion(Input):
    reason = PersonalText(required=False, allow_blank=True, allow_null=True)


class FileVersion(serializers.Serializer[Any]):
    original = serializers.BooleanField(
        default=False, help_text="The bytes as uploaded, for moderators and auditors. It is recorded."
    )


class Attachments(mixins.ListModelMixin, WorkflowViewSet):
    queryset = Attachment.objects.all()
    serializer_class = AttachmentSerializer
    filterset_fields = ("status", "owner_user_id", "post_id")
    requires = {
        "create": permissions.UPLOAD,
        "destroy": permissions.DELETE,
        **dict.fromkeys(("list", "retrieve", "content"), permissions.VIEW),
        **dict.fromkeys(("quarantine", "release", "rescan", "block_hash"), permissions.REVIEW),
    }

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
        sent = given.pop("file")
        attachment_id, repeated = idempotency.once(
            request,
            lambda: services.upload(file=sent.file, file_name=sent.name, **given).id,
            public=given,
            personal=[sent.name, files.sha256_of(sent.file)] if idempotency.key_of(request) else None,
        )
        return self._shown(attachment_id, status=200 if repeated else 201)

    def retrieve(self, request: Request, pk: str) -> Response:
        return self._shown(pk)

    @extend_schema(parameters=[FileVersion], responses={(200, "*/*"): OpenApiTypes.BINARY})
    @action(detail=True)
    def content(self, request: Request, pk: str) -> FileResponse:
        """An available file, without a photo's location. Staff can get a withheld one, and that is recorded."""
        version = FileVersion(data=request.query_params)
        version.is_valid(raise_exception=True)
        return downloads.content(self.principal, pk, **version.validated_data)

    @extend_schema(responses={200: AttachmentSerializer})
    def destroy(self, request: Request, pk: str) -> Response:
        """Stop serving the file, and remove it once no hold or dispute needs it. The body may give a `reason`."""
        return self.perform(AttachmentDeletion, services.delete, attachment_id=pk)

    @extend_schema(request=AttachmentReview)
    @action(detail=True, methods=["post"])
    def quarantine(self, request: Request, pk: str) -> Response:
        """Withhold the file from the platform."""
        return self.perform(AttachmentReview, services.quarantine, attachment_id=pk)

    @extend_schema(request=AttachmentReview)
    @action(detail=True, methods=["post"])
    def release(self, request: Request, pk: str) -> Response:
        """End the file's quarantine."""
        return self.perform(AttachmentReview, services.release, attachment_id=pk)

    @extend_schema(request=None, responses={202: AttachmentSerializer})
    @action(detail=True, methods=["post"])
    def rescan(self, request: Request, pk: str) -> Response:
        """Scan the file again. That can quarantine it, and never releases it."""
        return self.perform(Input, services.rescan, status=202, attachment_id=pk)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"], url_path="block-hash")
    def block_hash(self, request: Request, pk: str) -> Response:
        """Put a quarantined file's hash on the blocklist."""
        return self.perform(Input, services.block_hash, attachment_id=pk)

    def _shown(self, attachment_id: str, status: int = 200) -> Response:
        return Response(self.get_serializer(entities.get(Attachment, attachment_id)).data, status=status)


urlpatterns = routes(attachments=Attachments)
