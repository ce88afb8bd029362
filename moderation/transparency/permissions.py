from ledger.access import MODERATOR, OPERATOR, permission

SUBMIT = permission("transparency.submit", "Send statements to the Transparency Database", roles=[OPERATOR])
WRITE_REPORT = permission("transparency.write_report", "Write the yearly report's texts", roles=[OPERATOR])
COUNT = permission(
    "transparency.count", "See the year's figures, and make its report", roles=[MODERATOR, OPERATOR], reads_only=True
)
# Each model declares its own permission to read it.
READ_DATABASE = "transparency.view_database"
