"""Examining a stored file, and recording the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from io import BytesIO
from typing import IO

from django.db import transaction

from attachments import events, services
from attachments.formats import images
from attachments.models import ANTIVIRUS, Attachment, Status, is_blocked
from attachments.scans import clamd
from attachments.storage import files
from ledger import entities
from ledger.errors import Unavailable
from ledger.payloads import Payload
from ledger.recorder import WorkflowEvent, record
from ledger.runtime import context, file_storage

SCANNER = "system:scanner"


@dataclass
class Verdict:
    engines: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    thumbnail: bytes | None = None
    virus_checked: bool = False


def examine(attachment: Attachment, *, clamd_address: str, keep_alive: Callable[[], None] = lambda: None) -> Verdict:
    """Run every engine that applies. It takes no lock, so a slow scan delays nobody."""
    verdict = Verdict()
    with file_storage.read(attachment.object_key) as file:
        sha256 = files.sha256_of(file)
        if sha256 != attachment.sha256:
            verdict.findings.append("The stored bytes are not those that were uploaded.")
        verdict.engines.append("blocklist")
        if is_blocked(sha256):
            verdict.findings.append("Its hash was on the blocklist when it was scanned.")
        if attachment.media_type in images.FORMATS:
            verdict.engines.append("pillow")
            try:
                verdict.thumbnail = images.decode(file, attachment.media_type, keep_alive=keep_alive)
            except (images.Undecodable, images.TooManyPixels) as fault:
                verdict.findings.append(fault.message)
        if clamd_address:
            try:
                _ask_clamd(verdict, file, attachment.media_type, clamd_address, keep_alive)
            except Unavailable:
                # A file that is known to be bad does not wait for a second opinion.
                if not verdict.findings:
                    raise
    return verdict


@transaction.atomic
def conclude(attachment_id: str, verdict: Verdict) -> None:
    """Record a verdict. A finding quarantines the file; a clean scan never releases one."""
    attachment = entities.lock(Attachment, attachment_id)
    if attachment.is_gone:
        return
    if verdict.thumbnail and not attachment.has_thumbnail:
        # Under the lock, so that it cannot appear after the removal. An attempt that crashed may have left one.
        file_storage.remove(files.thumbnail_key_of(attachment_id))
        file_storage.save(files.thumbnail_key_of(attachment_id), BytesIO(verdict.thumbnail))
    finding = " ".join(verdict.findings) or None
    has_thumbnail = attachment.has_thumbnail or verdict.thumbnail is not None
    status: events.ScanStatus = "flagged" if finding else "clean"
    scanned = events.Scanned(attachment_id, status, finding, verdict.engines, has_thumbnail, verdict.virus_checked)
    payloads: list[Payload] = [scanned]
    if quarantines := finding and attachment.status != Status.QUARANTINED:
        payloads.append(services.quarantined(attachment, "flagged", finding))
    with context.acting(actor_id=SCANNER, recorded_by=SCANNER):
        record(*(WorkflowEvent(attachment_id, payload) for payload in payloads))
        if quarantines:
            services.decide_on_quarantine(attachment, str(finding), automated=True)


def _ask_clamd(
    verdict: Verdict, file: IO[bytes], media_type: str, address: str, keep_alive: Callable[[], None]
) -> None:
    signature = clamd.signature_in(file, address, keep_alive=keep_alive)
    if signature and not signature.startswith(clamd.SKIPPED):
        verdict.findings.append(f"ClamAV found {signature}.")
        verdict.virus_checked = True
    elif signature is None and clamd.reports_skipping(address, keep_alive=keep_alive):
        verdict.virus_checked = True
    elif signature or (media_type == "application/pdf" and clamd.pdf_exceeds_usual_limits(file)):
        verdict.findings.append("It unpacks to more than ClamAV checks.")
    verdict.engines.append(ANTIVIRUS)
