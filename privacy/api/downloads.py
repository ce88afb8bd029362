"""Exports and certificates as HTTP downloads, for REST and the admin alike."""

import msgspec
from django.http import FileResponse, HttpResponse
from django.utils.cache import add_never_cache_headers

from ledger.formats import canonical
from privacy.deletions import certificates
from privacy.services import exports


def export_response(request_id: str) -> FileResponse:
    archive = exports.download(request_id=request_id)
    response = FileResponse(archive, as_attachment=True, filename="export.zip", content_type="application/zip")
    add_never_cache_headers(response)
    return response


def certificate_response(request_id: str) -> HttpResponse:
    document = msgspec.json.format(canonical.encode(certificates.certificate(request_id)))
    headers = {"Content-Disposition": 'attachment; filename="erasure-certificate.json"'}
    return HttpResponse(document + b"\n", content_type="application/json", headers=headers)
