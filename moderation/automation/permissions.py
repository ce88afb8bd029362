from ledger.access import MODERATOR, PLATFORM, permission

KEEP = permission("automation.keep_automations", "Write, rehearse, start, stop and undo automations", roles=[MODERATOR])
SEND_SCORES = permission("automation.send_scores", "Send a classifier's scores", roles=[PLATFORM])
READ = "automation.view_automation"
