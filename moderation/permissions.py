from ledger.access import MODERATOR, OPERATOR, PLATFORM, PRIVACY_OFFICER, permission

FILE_REPORT = permission("moderation.file_report", "File members' reports", roles=[PLATFORM])
FILE_APPEAL = permission("moderation.file_appeal", "File members' appeals", roles=[PLATFORM])
RECORD_EXTERNAL = permission("moderation.record_external", "Record what was decided elsewhere", roles=[PLATFORM])
WORK_CASES = permission("moderation.work_cases", "Take, escalate and decide cases; mute reporters", roles=[MODERATOR])
ACT = permission("moderation.take_action", "Hide, lock and warn, and reverse those", roles=[MODERATOR])
SUSPEND = permission("moderation.suspend_member", "Suspend members, and revoke suspensions", roles=[MODERATOR])
DECIDE_APPEALS = permission("moderation.decide_appeal", "Decide appeals", roles=[MODERATOR])
KEEP_RULES = permission("moderation.keep_rules", "Write and retire rules", roles=[OPERATOR])
RECORD_ORDERS = permission("moderation.record_orders", "Record authorities' orders", roles=[PLATFORM, MODERATOR])
KEEP_FLAGGERS = permission("moderation.keep_flaggers", "Name and revoke trusted flaggers", roles=[MODERATOR, OPERATOR])
READ_STATEMENTS = permission(
    "moderation.view_statements", "Read statements of reasons", roles=[PLATFORM, MODERATOR], reads_only=True
)
NOTICE_CASES = permission(
    "moderation.notice_open_cases", "See which open cases a deletion touches", roles=[PRIVACY_OFFICER], reads_only=True
)
# Each model declares its own permission to read it.
READ_CASES = "moderation.view_case"


def for_measure(measure: str) -> str:
    """What a moderator needs to put this into a decision on a case."""
    return SUSPEND if measure == "suspend" else ACT
