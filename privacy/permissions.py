from ledger.access import OPERATOR, PLATFORM, PRIVACY_OFFICER, permission

# Their models declare these.
VIEW_DELETIONS = "privacy.view_deletion"
VIEW_REASONS = "privacy.view_reasons"
VIEW_HOLDS = "privacy.view_hold"
VIEW_EXPORTS = "privacy.view_export"
VIEW_POLICIES = "privacy.view_policy"

REQUEST_DELETION = permission("privacy.request_deletion", "File deletion requests", roles=[PLATFORM, PRIVACY_OFFICER])
DECIDE_DELETION = permission("privacy.decide_deletion", "Decide deletion requests", roles=[PRIVACY_OFFICER])
MANAGE_HOLDS = permission("privacy.manage_holds", "Place and release retention holds", roles=[PRIVACY_OFFICER])
REQUEST_EXPORT = permission("privacy.request_export", "Export a member's data", roles=[PLATFORM, PRIVACY_OFFICER])
DOWNLOAD_EXPORT = permission(
    "privacy.download_export", "Download a member's export", roles=[PLATFORM, PRIVACY_OFFICER], reads_only=True
)
MANAGE_POLICIES = permission("privacy.manage_policies", "Set retention policies", roles=[OPERATOR, PRIVACY_OFFICER])
