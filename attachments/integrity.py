"""`verify --files`: stored bytes against the hashes in their events."""

from attachments import events, files
from attachments.models import Attachment
from ledger import access, heads, retention, verification
from ledger.jobs import kinds, runner
from ledger.jobs.models import Job

KIND = "verify_files"
FILES_A_BATCH = 20
FAULTS_NAMED = 20

verification.optional_checks["files"] = ("also check stored attachments against their recorded hashes", KIND)


@kinds.job(KIND, title="Verify files", permission=access.VERIFY)
def verify_files(job: Job) -> bool:
    job.result = job.result or {"files": 0, "damaged": 0, "faults": []}
    keep_alive = runner.keeping_lease(job)
    page = heads.after(bytes.fromhex(job.cursor.get("after", "")), FILES_A_BATCH, [events.ATTACHMENT])
    for head in page:
        keep_alive()
        job.cursor = {"after": head.stream.hex()}
        job.done += 1
        if attachment := _expected(head.aggregate_id):
            job.result["files"] += 1
            # It may have been removed, rightly, while it was being read.
            if (fault := _fault(attachment)) and _expected(attachment.id):
                job.result["damaged"] += 1
                job.result["faults"] = [*job.result["faults"], f"attachment {attachment.id} {fault}"][:FAULTS_NAMED]
    if not page:
        job.result |= {"ok": not job.result["damaged"], "summary": _summary(**job.result)}
    return not page


def _expected(attachment_id: str) -> Attachment | None:
    """The attachment, if its bytes must be there. A deleted one's may go at any moment, unless they are held."""
    attachment = Attachment.from_events(attachment_id)
    if attachment and attachment.stored_files() and (not attachment.deleted or retention.is_held(attachment)):
        return attachment
    return None


def _fault(attachment: Attachment) -> str | None:
    try:
        with files.read(attachment.object_key) as file:
            return None if files.sha256_of(file) == attachment.sha256 else "is altered"
    except files.Missing:
        return "is missing"


def _summary(*, files: int, damaged: int, faults: list[str]) -> str:
    if not damaged:
        return f"Verified {files} files: each matches its recorded hash."
    more = f"; and {damaged - len(faults)} more" if damaged > len(faults) else ""
    return f"{damaged} of {files} files are damaged: {'; '.join(faults)}{more}."
