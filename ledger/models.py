"""The ledger's own tables. None of them is domain state, and the hot paths reach them through `sql/`."""

from django.db import models
from django.db.models import Q


class EventRow(models.Model):
    """Append-only. Read it through `ledger.store.event_store`, which also knows where archived events are.

    The table is partitioned, and a trigger keeps versions unique: see `sql/partitions_v1.sql`.
    """

    event_id = models.UUIDField(primary_key=True)
    occurred_at = models.DateTimeField()
    created_at = models.DateTimeField()
    aggregate_version = models.IntegerField()
    schema_version = models.IntegerField()
    fork_id = models.TextField()
    aggregate_type = models.TextField()
    aggregate_id = models.TextField()
    event_type = models.TextField()
    actor_id = models.TextField(null=True)
    subject_id = models.TextField(null=True)
    idempotency_key = models.TextField(null=True)
    correlation_id = models.TextField(null=True)
    causation_id = models.TextField(null=True)
    app_version = models.TextField()
    recorded_by = models.TextField()
    origin = models.TextField(null=True)
    stream = models.BinaryField()
    previous_hash = models.BinaryField()
    audit_hash = models.BinaryField()
    payload = models.BinaryField()
    metadata = models.BinaryField(null=True)
    # The database moves this default on as it opens partitions.
    partition = models.IntegerField(db_default=0)

    class Meta:
        db_table = "ledger_events"
        indexes = [
            models.Index(
                fields=[name, "event_id"], name=f"ledger_events_{name}", condition=Q(**{f"{name}__isnull": False})
            )
            for name in ("actor_id", "subject_id", "correlation_id", "causation_id")
        ] + [models.Index(fields=["stream", "aggregate_version"], name="ledger_events_version")]


class RemovalCount(models.Model):
    """How many events were archived or wiped from a partition since it was last compacted."""

    partition = models.IntegerField(primary_key=True)
    events = models.BigIntegerField()

    class Meta:
        db_table = "ledger_removals"


class ChainHead(models.Model):
    """An aggregate's latest version. Its row lock orders the aggregate's writers; version 0 is a lock alone."""

    stream = models.BinaryField(primary_key=True)
    fork_id = models.TextField()
    aggregate_type = models.TextField()
    aggregate_id = models.TextField()
    version = models.IntegerField()
    audit_hash = models.BinaryField()
    # Bytes in the chain's largest event, from which a reader sizes its pages.
    largest = models.IntegerField()
    # The chain's events are in these partitions and those between.
    first_partition = models.IntegerField(db_default=0)
    last_partition = models.IntegerField(db_default=0)

    class Meta:
        db_table = "ledger_heads"


class LookupEntry(models.Model):
    """Append-only: an aggregate that has, or once had, the values of a `Lookup`."""

    pk = models.CompositePrimaryKey("key", "stream")
    key = models.BinaryField()
    stream = models.BinaryField()

    class Meta:
        db_table = "ledger_lookups"


class OutboxEntry(models.Model):
    """A committed event that has no position yet."""

    event_id = models.UUIDField()
    partition = models.IntegerField()

    class Meta:
        db_table = "ledger_outbox"


class IdempotencyKey(models.Model):
    """Append-only: a used key and the event that it recorded."""

    key_hash = models.BinaryField(primary_key=True)
    event_id = models.UUIDField()
    # A bit for each optional field that the caller supplied.
    given = models.SmallIntegerField()

    class Meta:
        db_table = "ledger_idempotency"


class RequestKey(models.Model):
    """Append-only: the key of a request to a workflow or of an opened form, and what the request made."""

    key_hash = models.BinaryField(primary_key=True)
    public_digest = models.BinaryField()
    # Keyed by the data keys that the request's text is stored under, so it says nothing once they are gone.
    personal_digest = models.BinaryField()
    key_ids = models.JSONField()
    result = models.JSONField()

    class Meta:
        db_table = "ledger_requests"


class EventKind(models.Model):
    """A pair of aggregate type and event type that the log holds."""

    id = models.AutoField(primary_key=True)
    digest = models.BinaryField(unique=True)
    aggregate_type = models.TextField()
    event_type = models.TextField()

    class Meta:
        db_table = "ledger_kinds"


class EventRelease(models.Model):
    """How many sealed events of a kind and schema version each release wrote."""

    kind = models.ForeignKey(EventKind, models.PROTECT)
    schema_version = models.IntegerField()
    app_version = models.TextField()
    events = models.BigIntegerField()

    class Meta:
        db_table = "ledger_releases"
        constraints = [models.UniqueConstraint(fields=["kind", "schema_version", "app_version"], name="ledger_release")]


class DailyCount(models.Model):
    """Sealed events by the UTC day on which they occurred."""

    day = models.DateField(primary_key=True)
    events = models.BigIntegerField()

    class Meta:
        db_table = "ledger_daily_counts"


class LogEntry(models.Model):
    """Append-only: a leaf of the Merkle tree, and the index from event and aggregate to position."""

    position = models.BigIntegerField(primary_key=True)
    event_id = models.UUIDField(unique=True)
    aggregate_version = models.IntegerField()
    kind = models.IntegerField()
    size = models.IntegerField()
    stream = models.BinaryField()
    audit_hash = models.BinaryField()
    # The hashes of the full subtrees of 2, 4, 8... leaves that end at this one.
    nodes = models.BinaryField()
    # Of `ledger_events`: where the event is until it is archived.
    partition = models.IntegerField()

    class Meta:
        db_table = "ledger_log"
        indexes = [
            models.Index(fields=["stream", "aggregate_version"], name="ledger_log_stream"),
            models.Index(fields=["kind", "position"], name="ledger_log_kind"),
        ]


class SignedCheckpoint(models.Model):
    """Append-only, but for `ledger.log.thinning`."""

    size = models.BigIntegerField(db_index=True)
    note = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        db_table = "ledger_checkpoints"


class DataKey(models.Model):
    """The key of one member's data in one aggregate. Erasure empties `wrapped` and keeps the row."""

    personal_fields = ("wrapped",)

    key_id = models.TextField(primary_key=True, db_collation="C")
    # The aggregate's stream on main: forks share its keys.
    stream = models.BinaryField()
    aggregate_type = models.TextField()
    aggregate_id = models.TextField()
    # A member's id, or "" for the aggregate's own data.
    owner = models.TextField()
    master_id = models.TextField()
    wrapped = models.BinaryField(null=True)
    erased_at = models.DateTimeField(null=True)
    erased_by = models.UUIDField(null=True)

    class Meta:
        db_table = "ledger_data_keys"
        constraints = [
            models.UniqueConstraint(fields=["stream", "owner"], condition=Q(erased_at=None), name="ledger_live_key")
        ]
        indexes = [
            models.Index(fields=["owner", "key_id"], name="ledger_keys_owner"),
            models.Index(fields=["stream"], condition=Q(erased_at__isnull=False), name="ledger_keys_erased"),
        ]


class Installation(models.Model):
    """One row: which keys this database belongs to."""

    master_id = models.TextField()
    verifier_key = models.TextField(db_column="log_key")
    is_demo = models.BooleanField(default=False)

    class Meta:
        db_table = "ledger_installation"


class Heartbeat(models.Model):
    """When a background process was last seen, and what stops it, if anything."""

    name = models.TextField(primary_key=True, db_collation="C")
    seen_at = models.DateTimeField()
    problem = models.TextField(default="")

    class Meta:
        db_table = "ledger_heartbeats"


class ImportedFile(models.Model):
    """Lets `import_events` know a file again after a fix. See `ledger.operations.imports.keys`."""

    opening = models.TextField()
    path = models.TextField()
    scope = models.TextField()
    finished = models.BooleanField(default=False)

    class Meta:
        db_table = "ledger_imported_files"


class JournalMark(models.Model):
    """How much of an erasure journal this database is known to contain. A restore takes it back too."""

    journal = models.BinaryField(primary_key=True)
    offset = models.BigIntegerField()
    # The bytes just before the offset, which tell whether it is still the same file.
    tail = models.BinaryField()

    class Meta:
        # The app whose migration made the table.
        app_label = "backup"
        db_table = "ledger_journal_marks"


class OpenImport(models.Model):
    """An import that has applied some of its bundle, and not yet all."""

    source = models.TextField()
    last_batch_at = models.DateTimeField()

    class Meta:
        # The app whose migration made the table.
        app_label = "bundles"
        db_table = "ledger_open_imports"
