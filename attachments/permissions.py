from ledger import access
from ledger.access import MODERATOR, OPERATOR, PLATFORM

# The aggregate declares this one.
VIEW = "attachments.view_attachment"
UPLOAD = access.permission("attachments.upload", "Upload attachments", roles=[PLATFORM])
FETCH = access.permission("attachments.fetch", "Fetch available files", roles=[PLATFORM, MODERATOR], reads_only=True)
DELETE = access.permission("attachments.delete", "Delete attachments", roles=[PLATFORM, MODERATOR])
VIEW_QUARANTINE = access.permission(
    "attachments.view_quarantine", "See the quarantine, and who opened its files", roles=[MODERATOR], reads_only=True
)
REVIEW = access.permission(
    "attachments.review", "Quarantine, open, rescan and release files, and block their hashes", roles=[MODERATOR]
)
VIEW_JOBS = access.permission(
    "attachments.view_jobs", "See scans, removals and sweeps", roles=[MODERATOR, OPERATOR], reads_only=True
)
