"""Who may do what, written from the roles' descriptions and never from the code's permissions.

An owner may do whatever any role may. In `ENDPOINTS` the first line that matches decides, and `*` is any text.
"""

from fnmatch import fnmatchcase

PLATFORM, MODERATOR, PRIVACY, AUDITOR, OPERATOR, OWNER = (
    frozenset({role, "owner"}) for role in ("platform", "moderator", "privacy_officer", "auditor", "operator", "owner")
)
EVERY_ROLE = PLATFORM | MODERATOR | PRIVACY | AUDITOR | OPERATOR
LOGGED_IN = EVERY_ROLE | {"no role"}
OPEN = LOGGED_IN | {"stranger"}
NOBODY = frozenset()

COMMUNITY = PLATFORM | MODERATOR | PRIVACY | AUDITOR
_DECISIONS = ("reports", "actions", "suspensions", "appeals")
_CASEWORK = ("cases", "bulk-actions", "muted-reporters", "orders")
_OPERATING = ("check", "backfill", "pause", "resume")

ENDPOINTS = {
    "* /healthz": OPEN,
    "* /admin/login/": OPEN,
    "* / (redirect)": OPEN,
    # A webhook has its signature in place of a login.
    "* /hooks/ID/": OPEN,
    # Members' pages. The form is off until an owner turns it on, and the others open only with their secret.
    **dict.fromkeys(("* /notice/", "* /report/", "* /decision/*", "* /member/"), OPEN),
    # Off too, at first.
    "* /log/*": OPEN,
    # The admin's frame, and one's own account.
    "* /admin/": LOGGED_IN,
    "* /admin/* (redirect)": LOGGED_IN,
    "* /admin/ID": LOGGED_IN,
    "* /admin/APP/": LOGGED_IN,
    "* /admin/account/*": LOGGED_IN,
    "* /admin/jsi18n/": LOGGED_IN,
    "* /admin/live/badges/": LOGGED_IN,
    "* /admin/logout/": LOGGED_IN,
    "* /admin/password_change/*": LOGGED_IN,
    "* /admin/search/": LOGGED_IN,
    "GET /admin/autocomplete/": NOBODY,
    "POST /admin/autocomplete/": LOGGED_IN,
    "GET /api/schema/": LOGGED_IN,
    "GET /api/docs/": LOGGED_IN,
    # Django's own forms would write around the recorder.
    "* /admin/*/*/add/": NOBODY,
    "* /admin/*/*/ID/delete/": NOBODY,
    # The ledger. An unknown aggregate type is the platform's own; `READERS` has the others.
    "POST /api/v1/events/": PLATFORM,
    "GET /api/v1/events/*": EVERY_ROLE,
    "GET /api/v1/log/*": EVERY_ROLE,
    "GET /api/v1/entities/*": PLATFORM | AUDITOR,
    "GET /api/v1/history/*": PLATFORM | AUDITOR,
    "* /admin/events/*": EVERY_ROLE,
    "* /admin/privacy/hold/ID/replay/": AUDITOR,
    "* /admin/*/ID/replay/": OPERATOR | AUDITOR,
    "* /admin/entities/*": PLATFORM | AUDITOR,
    "* /admin/catalog/*": EVERY_ROLE,
    "* /admin/bundles/do/export/": AUDITOR,
    "* /admin/bundles/do/*": OWNER,
    "* /admin/bundles/*": AUDITOR,
    "GET /api/v1/witnesses/*": OPERATOR | AUDITOR,
    "* /api/v1/witnesses/*": OPERATOR,
    "* /admin/witnesses/": OPERATOR | AUDITOR,
    "* /admin/witnesses/*": OPERATOR,
    # Access
    "* /admin/identity/member/*": COMMUNITY,
    "* /admin/identity/*/do/*": OWNER,
    "* /admin/identity/*": AUDITOR,
    "* /admin/security/": AUDITOR,
    **{f"GET /api/v1/{name}/*": AUDITOR for name in ("staff", "roles", "tokens")},
    **{f"POST /api/v1/{name}/*": OWNER for name in ("staff", "roles", "tokens")},
    # Content. Which notifications a caller gets depends on whose they are.
    "* /admin/content/*": COMMUNITY,
    "* /admin/notifications/": LOGGED_IN,
    "* /api/v1/notifications/*": EVERY_ROLE,
    "POST /api/v1/search/rebuilds/": OPERATOR,
    "GET /api/v1/search/rebuilds/*": OPERATOR | AUDITOR,
    "GET /api/v1/search/": COMMUNITY,
    "* /admin/find/": COMMUNITY,
    "* /admin/search/rebuild/do/*": OPERATOR,
    "* /admin/search/rebuild/*": OPERATOR | AUDITOR,
    # Moderation
    "POST /api/v1/reports/": PLATFORM,
    "POST /api/v1/appeals/": PLATFORM,
    "POST /api/v1/orders/": PLATFORM | MODERATOR,
    "* /admin/moderation/order/do/receive": PLATFORM | MODERATOR,
    "POST /api/v1/automations/*": MODERATOR,
    "POST /api/v1/scores/": PLATFORM,
    "GET /api/v1/automation*": MODERATOR | AUDITOR,
    "GET /api/v1/scores/*": MODERATOR | AUDITOR,
    "* /admin/automation/automation/*do/*": MODERATOR,
    "* /admin/automation/*": MODERATOR | AUDITOR,
    "POST /api/v1/trusted-flaggers/*": MODERATOR | OPERATOR,
    "GET /api/v1/trusted-flaggers/*": MODERATOR | OPERATOR | AUDITOR,
    "* /admin/moderation/trustedflagger/*do/*": MODERATOR | OPERATOR,
    "* /admin/moderation/trustedflagger/*": MODERATOR | OPERATOR | AUDITOR,
    "POST /api/v1/external-decisions/": PLATFORM,
    "GET /api/v1/external-decisions/*": PLATFORM | MODERATOR | AUDITOR,
    "* /admin/past-decisions/*": PLATFORM,
    **{f"POST /api/v1/{name}/*": MODERATOR for name in (*_DECISIONS, *_CASEWORK)},
    **{f"GET /api/v1/{name}/*": PLATFORM | MODERATOR | AUDITOR for name in (*_DECISIONS, "statements")},
    **{f"GET /api/v1/{name}/*": MODERATOR | AUDITOR for name in _CASEWORK},
    "POST /api/v1/rules/*": OPERATOR,
    "GET /api/v1/rules/*": PLATFORM | MODERATOR | OPERATOR | AUDITOR,
    "* /admin/moderation/*/do/file": PLATFORM,
    "* /admin/moderation/rule/*do/*": OPERATOR,
    "* /admin/moderation/*/do/*": MODERATOR,
    "* /admin/moderation/rule/*": PLATFORM | MODERATOR | OPERATOR | AUDITOR,
    **{
        f"* /admin/moderation/{name}/*": PLATFORM | MODERATOR | AUDITOR
        for name in ("report", "action", "suspension", "appeal")
    },
    "* /admin/moderation/queue/ID/?*": MODERATOR,
    **{
        f"* /admin/moderation/{name}/*": MODERATOR | AUDITOR
        for name in ("queue", "case", "batch", "reporter", "record", "order")
    },
    **{f"* /admin/moderation/{name}/*": MODERATOR for name in ("act", "bulk", "mute", "next-case", "spam", "suspend")},
    "POST /api/v1/spam-removals/": MODERATOR,
    # Connections
    "GET /api/v1/connections/*": OPERATOR | AUDITOR,
    **{f"POST /api/v1/connections/ID/{name}/": OPERATOR for name in _OPERATING},
    "* /api/v1/connections/*": OWNER,
    **{f"* /admin/connectors/connection/ID/do/{name}/": OPERATOR for name in _OPERATING},
    "* /admin/connectors/connection/ID/do/*": OWNER,
    "* /admin/connectors/connection/*": OPERATOR | AUDITOR,
    "* /admin/connect/ID/": OWNER,
    "GET /api/v1/enforcements/*": MODERATOR | AUDITOR,
    "POST /api/v1/enforcements/*": MODERATOR,
    "* /admin/connectors/enforcement/ID/do/*": MODERATOR,
    "* /admin/connectors/enforcement/*": MODERATOR | AUDITOR,
    "POST /api/v1/anonymisations/": PRIVACY,
    "* /admin/anonymise/ID/": PRIVACY,
    # Transparency
    "* /api/v1/transparency/reports/*": MODERATOR | OPERATOR | AUDITOR,
    "GET /api/v1/transparency/years/*": MODERATOR | OPERATOR | AUDITOR,
    "GET /api/v1/transparency/*": OPERATOR | AUDITOR,
    "POST /api/v1/transparency/*": OPERATOR,
    "* /admin/transparency-report/ID/texts/": OPERATOR,
    "* /admin/transparency-report/*": MODERATOR | OPERATOR | AUDITOR,
    "* /admin/transparency*/do/*": OPERATOR,
    "* /admin/transparency*": OPERATOR | AUDITOR,
    # Members and notifiers
    "POST /api/v1/notices/": PLATFORM,
    "GET /api/v1/notices/*": PLATFORM | MODERATOR | AUDITOR,
    "* /admin/member_pages/notice/do/file": PLATFORM,
    "* /admin/member_pages/notice/*": PLATFORM | MODERATOR | AUDITOR,
    **dict.fromkeys(("POST /api/v1/member-links/", "* /admin/member-links/"), PLATFORM),
    **dict.fromkeys(("POST /api/v1/page-links/", "* /admin/page-links/ID/"), PLATFORM | MODERATOR),
    **dict.fromkeys(("POST /api/v1/rule-wordings/", "* /admin/wordings/ID/"), OPERATOR),
    "GET /api/v1/rule-wordings/*": PLATFORM | MODERATOR | OPERATOR | AUDITOR,
    **dict.fromkeys(("POST /api/v1/publication/", "* /admin/publication/"), OWNER),
    "GET /api/v1/publication/": PLATFORM | OPERATOR | AUDITOR,
    # Attachments
    "POST /api/v1/attachments/": PLATFORM,
    "DELETE /api/v1/attachments/ID/": PLATFORM | MODERATOR,
    "POST /api/v1/attachments/ID/*": MODERATOR,
    "GET /api/v1/attachments/*": COMMUNITY,
    "* /admin/attachments/attachment/ID/do/delete/": PLATFORM | MODERATOR,
    "* /admin/attachments/*/do/*": MODERATOR,
    "* /admin/attachments/attachment/*": COMMUNITY,
    "* /admin/attachments/blockedhash/*": MODERATOR | AUDITOR,
    "* /admin/quarantine/": MODERATOR | AUDITOR,
    "* /admin/files/ID/blurred/": MODERATOR | AUDITOR,
    "* /admin/files/ID/": COMMUNITY,
    "* /admin/files/ID/*": PLATFORM | MODERATOR | AUDITOR,
    # Privacy
    "POST /api/v1/privacy/deletions/": PLATFORM | PRIVACY,
    "POST /api/v1/privacy/exports/": PLATFORM | PRIVACY,
    "POST /api/v1/privacy/policies/*": PRIVACY | OPERATOR,
    "POST /api/v1/privacy/*": PRIVACY,
    "GET /api/v1/privacy/policies/*": PRIVACY | OPERATOR | AUDITOR,
    "GET /api/v1/privacy/holds/*": PRIVACY | AUDITOR,
    "GET /api/v1/privacy/deletions/ID/preview/": PRIVACY | AUDITOR,
    "GET /api/v1/privacy/*": PLATFORM | PRIVACY | AUDITOR,
    "* /admin/privacy/*/do/request": PLATFORM | PRIVACY,
    "* /admin/privacy/export/ID/do/download/": PLATFORM | PRIVACY | AUDITOR,
    "* /admin/privacy/policy/*do/*": PRIVACY | OPERATOR,
    "* /admin/privacy/*/do/*": PRIVACY,
    "* /admin/privacy/policy/*": PRIVACY | OPERATOR | AUDITOR,
    "* /admin/privacy/hold/*": PRIVACY | AUDITOR,
    "* /admin/privacy/*": PLATFORM | PRIVACY | AUDITOR,
    # Jobs. Which ones a caller finds depends on their kinds.
    "* /api/v1/jobs/*": EVERY_ROLE,
    "POST /api/v1/replays/": OPERATOR,
    "POST /api/v1/verifications/": OPERATOR | AUDITOR,
    "* /admin/jobs/job/do/replay": OPERATOR,
    "* /admin/jobs/job/do/*": OPERATOR | AUDITOR,
    "* /admin/jobs/job/ID/history/": EVERY_ROLE,
    "* /admin/jobs/job/ID/*": LOGGED_IN,
    "* /admin/jobs/job/": EVERY_ROLE,
    # Operations
    "GET /api/v1/subscriptions/*": OPERATOR | AUDITOR,
    "* /api/v1/subscriptions/*": OPERATOR,
    "GET /api/v1/dead-letters/*": OPERATOR | AUDITOR,
    "POST /api/v1/dead-letters/*": OPERATOR,
    "* /admin/subscribers/*do/*": OPERATOR,
    "* /admin/subscribers/*": OPERATOR | AUDITOR,
    "* /admin/dead-letters/ID/do/*": OPERATOR,
    "* /admin/dead-letters/": OPERATOR | AUDITOR,
    "GET /api/v1/forks/*": OPERATOR | AUDITOR,
    "* /api/v1/forks/*": OPERATOR,
    "* /admin/forks/fork/do/*": OPERATOR,
    "* /admin/forks/fork/named/ID/wipe/": OPERATOR,
    "* /admin/forks/fork/*": OPERATOR | AUDITOR,
    "* /api/v1/archives/*": OPERATOR,
    "* /admin/archive/start/": OPERATOR,
    "* /admin/archive/": OPERATOR | AUDITOR,
    "POST /api/v1/backups/": OPERATOR,
    "* /admin/backups/start/": OPERATOR,
    "* /admin/backups/": OPERATOR | AUDITOR,
    "* /admin/keys/rotate/*": OPERATOR,
    "* /admin/keys/": OPERATOR | AUDITOR,
    "GET /metrics": OPERATOR | AUDITOR,
}

# Who may read an entity and its events. `order` stands for the platform's own types.

READERS = {
    "moderation.order": MODERATOR | AUDITOR,
    **dict.fromkeys(("moderation.automation", "moderation.match", "moderation.score"), MODERATOR | AUDITOR),
    "moderation.flagger": MODERATOR | OPERATOR | AUDITOR,
    "order": PLATFORM | AUDITOR,
    **dict.fromkeys(("user", "thread", "post", "content.item", "attachment", "mention.fanout"), COMMUNITY),
    **dict.fromkeys(("identity.staff", "identity.role", "identity.binding", "identity.token"), AUDITOR),
    **dict.fromkeys(("identity.login", "identity.block", "ledger.notification"), AUDITOR),
    **dict.fromkeys(("report", "moderation_action", "suspension", "appeal"), PLATFORM | MODERATOR | AUDITOR),
    **dict.fromkeys(
        ("moderation.case", "moderation.note", "moderation.reporter", "moderation.reading"), MODERATOR | AUDITOR
    ),
    **dict.fromkeys(("moderation.batch", "attachments.blocked_hash"), MODERATOR | AUDITOR),
    "moderation.connection": OPERATOR | AUDITOR,
    **dict.fromkeys(("moderation.transparency_database", "moderation.submission"), OPERATOR | AUDITOR),
    "moderation.yearly_report": MODERATOR | OPERATOR | AUDITOR,
    "moderation.enforcement": MODERATOR | AUDITOR,
    **dict.fromkeys(("moderation.notice", "moderation.page_link"), PLATFORM | MODERATOR | AUDITOR),
    **dict.fromkeys(("moderation.message", "moderation.staff_address"), AUDITOR),
    "moderation.member_link": PLATFORM | AUDITOR,
    "moderation.wording": PLATFORM | MODERATOR | OPERATOR | AUDITOR,
    "ledger.witness": OPERATOR | AUDITOR,
    "ledger.commitment": AUDITOR,
    "ledger.publication": PLATFORM | OPERATOR | AUDITOR,
    "moderation.rule": PLATFORM | MODERATOR | OPERATOR | AUDITOR,
    **dict.fromkeys(("privacy.deletion", "privacy.export"), PLATFORM | PRIVACY | AUDITOR),
    **dict.fromkeys(("privacy.hold", "privacy.reasons", "ledger.erasure", "ledger.erased_member"), PRIVACY | AUDITOR),
    "ledger.erasure_notice": PLATFORM | PRIVACY | AUDITOR,
    "privacy.erased_content": PRIVACY | AUDITOR,
    "privacy.policy": PRIVACY | OPERATOR | AUDITOR,
    **dict.fromkeys(("ledger.operation", "outbox.subscription"), OPERATOR | AUDITOR),
    **dict.fromkeys(("search.rebuild", "search.thread_posts"), OPERATOR | AUDITOR),
    "ledger.denial": MODERATOR | OPERATOR | AUDITOR,
}
# Event types with other readers than their entity's.
EVENT_READERS = {
    **{
        f"ledger.{name}": PLATFORM | AUDITOR
        for name in ("member_notified", "notification_withheld", "notification_restored")
    },
    "attachment.opened": MODERATOR | AUDITOR,
    "attachment.opened_under_hold": PRIVACY | AUDITOR,
}


def allowed_at(endpoint):
    return next((roles for line, roles in ENDPOINTS.items() if fnmatchcase(str(endpoint), line)), None)
