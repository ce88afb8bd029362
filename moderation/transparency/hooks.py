"""What a restore does to sending."""

from ledger.integrity.installation import after_restore
from moderation.transparency.database import services

after_restore.register(services.pause_after_restore)
