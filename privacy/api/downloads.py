"""Exports and certificates as HTTP downloads, for REST and the admin alike. A file's name says whose it is."""

import msgspec
from django.http import FileResponse, HttpResponse
from django.utils.cache import add_never_cache_headers
from django.utils.http import content_disposition_header

from ledger import entities
from ledger.access import Principal
from ledger.admin.names import names_of
from ledger.formats import canonical
from privacy.deletions import certificates
from privacy.exports.export_files import safe_name
from privacy.models import Export
from privacy.services import exports


def export_response(request_id: str, reader: Principal) -> FileResponse:
    archive, export = exports.download(request_id=request_id), entities.get(Export, request_id)
    whose = dict.fromkeys([names_of([export.resource_id], reader)[export.resource_id], export.resource_id])
    name = _joined("export", *whose, f"{export.created_at:%Y-%m-%d}")
    response = FileResponse(archive, as_attachment=True, filename=f"{name}.zip", content_type="application/zip")
    add_never_cache_headers(response)
    return response


def certificate_response(request_id: str) -> HttpResponse:
    document = certificates.certificate(request_id)
    name = _joined("erasure-certificate", document["resource_type"], document["resource_id"])
    headers = {"Content-Disposition": content_disposition_header(True, f"{name}.json")}
    body = msgspec.json.format(canonical.encode(document)) + b"\n"
    return HttpResponse(body, content_type="application/json", headers=headers)


def _joined(*parts: str) -> str:
    return "-".join(filter(None, map(safe_name, parts)))
