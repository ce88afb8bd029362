from django.db import models


class Segment(models.Model):
    """Append-only: a Parquet file that holds the events at consecutive positions."""

    first_position = models.BigIntegerField(primary_key=True)
    last_position = models.BigIntegerField(unique=True)
    name = models.TextField()
    file_bytes = models.BigIntegerField()
    # The size of this file plus all earlier ones, so that the admin need not sum them.
    total_bytes = models.BigIntegerField()
    sha256 = models.BinaryField()
    # Where each row group starts, as `parquet.place`s.
    group_starts = models.BinaryField()
    last_recorded_at = models.DateTimeField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "ledger_segments"
        ordering = ["first_position"]

    @property
    def events(self) -> int:
        return self.last_position - self.first_position + 1
