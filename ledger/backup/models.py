from django.db import models


class JournalMark(models.Model):
    """How much of an erasure journal this database is known to contain. A restore takes it back too."""

    journal = models.BinaryField(primary_key=True)
    offset = models.BigIntegerField()
    # The bytes just before the offset, which tell whether it is still the same file.
    tail = models.BinaryField()

    class Meta:
        db_table = "ledger_journal_marks"
