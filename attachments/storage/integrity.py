"""`verify --files`: stored bytes against the hashes in their events."""

from django.template.defaultfilters import pluralize

from attachments import events
from attachments.models import Attachment
from attachments.storage import files
from ledger import access, entities
from ledger.integrity import verification
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job
from ledger.runtime import file_storage

KIND = "verify_files"
FILES_A_BATCH = 20
FAULTS_NAMED = 20

verification.optional_checks.add("files", ("also check stored attachments against their recorded hashes", KIND))


@kinds.job(KIND, title="Verify files", permission=access.VERIFY)
def verify_files(job: Job) -> bool:
    job.result = job.result or {"files": 0, "damaged": 0, "faults": []}
    keep_alive = runner.keeping_lease(job)
    page = entities.heads_after(bytes.fromhex(job.cursor.get("after", "")), FILES_A_BATCH, events.ATTACHMENT)
    for head in page:
        keep_alive()
        job.cursor = {"after": head.stream.hex()}
        job.done += 1
        attachment = entities.from_events(Attachment, head.aggregate_id)
        if attachment is None or not attachment.stored_files():
            continue
        fault = _fault(attachment)
        if fault and _may_be_gone(attachment.id):
            continue
        job.result["files"] += 1
        if fault:
            job.result["damaged"] += 1
            job.result["faults"] = [*job.result["faults"], f"attachment {attachment.id} {fault}"][:FAULTS_NAMED]
    if not page:
        job.result |= {"ok": not job.result["damaged"], "summary": _summary(**job.result)}
    return not page


def _may_be_gone(attachment_id: str) -> bool:
    """Read afresh, because a deleted file's bytes go at any moment unless they must be kept."""
    attachment = entities.from_events(Attachment, attachment_id)
    return attachment is None or not attachment.stored or (attachment.deleted and not attachment.must_be_kept())


def _fault(attachment: Attachment) -> str | None:
    try:
        with file_storage.read(attachment.object_key) as file:
            return None if files.sha256_of(file) == attachment.sha256 else "is altered"
    except file_storage.Missing:
        return "is missing"


def _summary(*, files: int, damaged: int, faults: list[str]) -> str:
    if not damaged:
        return f"Verified {files} file{pluralize(files)}: each matches its recorded hash."
    more = f"; and {damaged - len(faults)} more" if damaged > len(faults) else ""
    return f"{damaged} of {files} files are damaged: {'; '.join(faults)}{more}."
