from ledger.access import MODERATOR, OPERATOR, PRIVACY_OFFICER, permission

# A connection writes members' content and sends statements out, which no other role may do both of.
CONNECT = permission("connectors.connect", "Add, edit and delete connections")
OPERATE = permission("connectors.operate", "Check, backfill, pause and resume connections", roles=[OPERATOR])
FOLLOW_UP = permission("connectors.follow_up", "Deal with decisions that were not enforced", roles=[MODERATOR])
ANONYMISE = permission("connectors.anonymise", "Anonymise erased members on their platform", roles=[PRIVACY_OFFICER])
# Each model declares its own permission to read it.
READ_CONNECTIONS = "connectors.view_connection"
READ_ENFORCEMENTS = "connectors.view_enforcement"
