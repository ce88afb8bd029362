from ledger import access
from ledger.access import MODERATOR, OPERATOR, PLATFORM, PRIVACY_OFFICER

# The aggregate declares this one.
VIEW = "attachments.view_attachment"
UPLOAD = access.permission("attachments.upload", "Upload attachments", roles=[PLATFORM])
FETCH = access.permission("attachments.fetch", "Fetch available files", roles=[PLATFORM, MODERATOR], reads_only=True)
FETCH_ORIGINAL = access.permission(
    "attachments.fetch_original",
    "Fetch files as uploaded, and those of hidden posts",
    roles=[MODERATOR],
    reads_only=True,
)
VIEW_HELD = access.permission(
    "attachments.view_held", "See who opened files that a hold keeps", roles=[PRIVACY_OFFICER], reads_only=True
)
OPEN_HELD = access.permission("attachments.open_held", "Open deleted files that a hold keeps", roles=[PRIVACY_OFFICER])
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
