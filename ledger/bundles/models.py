from django.db import models


class OpenImport(models.Model):
    """An import that has applied some of its bundle, and not yet all."""

    source = models.TextField()
    last_batch_at = models.DateTimeField()

    class Meta:
        db_table = "ledger_open_imports"
