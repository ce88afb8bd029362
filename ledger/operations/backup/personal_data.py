from ledger import retention
from ledger.operations.backup import local_backups

retention.backups_before.register(local_backups.made_before)
