from ledger import retention
from ledger.jobs import expiry
from ledger.operations.backup import local_backups

retention.backups_before.register(local_backups.made_before)
expiry.needed.register(local_backups.jobs_with_files)
