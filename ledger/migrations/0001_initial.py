from importlib.resources import files

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ChainHead",
            fields=[
                ("stream", models.BinaryField(primary_key=True, serialize=False)),
                ("fork_id", models.TextField()),
                ("aggregate_type", models.TextField()),
                ("aggregate_id", models.TextField()),
                ("version", models.IntegerField()),
                ("audit_hash", models.BinaryField()),
                ("largest", models.IntegerField()),
            ],
            options={
                "db_table": "ledger_heads",
            },
        ),
        migrations.CreateModel(
            name="DailyCount",
            fields=[
                ("day", models.DateField(primary_key=True, serialize=False)),
                ("events", models.BigIntegerField()),
            ],
            options={
                "db_table": "ledger_daily_counts",
            },
        ),
        migrations.CreateModel(
            name="EventKind",
            fields=[
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("digest", models.BinaryField(unique=True)),
                ("aggregate_type", models.TextField()),
                ("event_type", models.TextField()),
            ],
            options={
                "db_table": "ledger_kinds",
            },
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("name", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
                ("problem", models.TextField(default="")),
            ],
            options={
                "db_table": "ledger_heartbeats",
            },
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("key_hash", models.BinaryField(primary_key=True, serialize=False)),
                ("event_id", models.UUIDField()),
                ("created_at", models.DateTimeField()),
                ("aggregate_version", models.IntegerField()),
                ("given", models.SmallIntegerField()),
                ("audit_hash", models.BinaryField()),
            ],
            options={
                "db_table": "ledger_idempotency",
            },
        ),
        migrations.CreateModel(
            name="ImportedFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("opening", models.TextField()),
                ("path", models.TextField()),
                ("scope", models.TextField()),
                ("finished", models.BooleanField(default=False)),
            ],
            options={
                "db_table": "ledger_imported_files",
            },
        ),
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("master_id", models.TextField()),
                ("verifier_key", models.TextField()),
                ("is_demo", models.BooleanField(default=False)),
            ],
            options={
                "db_table": "ledger_installation",
            },
        ),
        migrations.CreateModel(
            name="OutboxEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("event_id", models.UUIDField()),
            ],
            options={
                "db_table": "ledger_outbox",
            },
        ),
        migrations.CreateModel(
            name="RequestKey",
            fields=[
                ("key_hash", models.BinaryField(primary_key=True, serialize=False)),
                ("public_digest", models.BinaryField()),
                ("personal_digest", models.BinaryField()),
                ("key_ids", models.JSONField()),
                ("result", models.JSONField()),
            ],
            options={
                "db_table": "ledger_requests",
            },
        ),
        migrations.CreateModel(
            name="SignedCheckpoint",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("size", models.BigIntegerField(db_index=True)),
                ("note", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
            options={
                "db_table": "ledger_checkpoints",
            },
        ),
        migrations.CreateModel(
            name="DataKey",
            fields=[
                ("key_id", models.TextField(db_collation="C", primary_key=True, serialize=False)),
                ("stream", models.BinaryField()),
                ("aggregate_type", models.TextField()),
                ("aggregate_id", models.TextField()),
                ("owner", models.TextField()),
                ("master_id", models.TextField()),
                ("wrapped", models.BinaryField(null=True)),
                ("erased_at", models.DateTimeField(null=True)),
                ("erased_by", models.UUIDField(null=True)),
            ],
            options={
                "db_table": "ledger_data_keys",
                "indexes": [
                    models.Index(fields=["owner", "key_id"], name="ledger_keys_owner"),
                    models.Index(
                        condition=models.Q(("erased_at__isnull", False)), fields=["stream"], name="ledger_keys_erased"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("erased_at", None)), fields=("stream", "owner"), name="ledger_live_key"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="EventRow",
            fields=[
                ("event_id", models.UUIDField(primary_key=True, serialize=False)),
                ("occurred_at", models.DateTimeField()),
                ("created_at", models.DateTimeField()),
                ("aggregate_version", models.IntegerField()),
                ("schema_version", models.IntegerField()),
                ("fork_id", models.TextField()),
                ("aggregate_type", models.TextField()),
                ("aggregate_id", models.TextField()),
                ("event_type", models.TextField()),
                ("actor_id", models.TextField(null=True)),
                ("subject_id", models.TextField(null=True)),
                ("idempotency_key", models.TextField(null=True)),
                ("correlation_id", models.TextField(null=True)),
                ("causation_id", models.TextField(null=True)),
                ("app_version", models.TextField()),
                ("recorded_by", models.TextField()),
                ("origin", models.TextField(null=True)),
                ("stream", models.BinaryField()),
                ("previous_hash", models.BinaryField()),
                ("audit_hash", models.BinaryField()),
                ("payload", models.BinaryField()),
                ("metadata", models.BinaryField(null=True)),
            ],
            options={
                "db_table": "ledger_events",
                "indexes": [
                    models.Index(
                        condition=models.Q(("actor_id__isnull", False)),
                        fields=["actor_id", "event_id"],
                        name="ledger_events_actor_id",
                    ),
                    models.Index(
                        condition=models.Q(("subject_id__isnull", False)),
                        fields=["subject_id", "event_id"],
                        name="ledger_events_subject_id",
                    ),
                    models.Index(
                        condition=models.Q(("correlation_id__isnull", False)),
                        fields=["correlation_id", "event_id"],
                        name="ledger_events_correlation_id",
                    ),
                    models.Index(
                        condition=models.Q(("causation_id__isnull", False)),
                        fields=["causation_id", "event_id"],
                        name="ledger_events_causation_id",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("stream", "aggregate_version"), name="ledger_events_version")
                ],
            },
        ),
        migrations.CreateModel(
            name="LogEntry",
            fields=[
                ("position", models.BigIntegerField(primary_key=True, serialize=False)),
                ("event_id", models.UUIDField(unique=True)),
                ("aggregate_version", models.IntegerField()),
                ("kind", models.IntegerField()),
                ("size", models.IntegerField()),
                ("stream", models.BinaryField()),
                ("audit_hash", models.BinaryField()),
                ("nodes", models.BinaryField()),
            ],
            options={
                "db_table": "ledger_log",
                "indexes": [
                    models.Index(fields=["stream", "aggregate_version"], name="ledger_log_stream"),
                    models.Index(fields=["kind", "position"], name="ledger_log_kind"),
                ],
            },
        ),
        migrations.CreateModel(
            name="EventRelease",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("schema_version", models.IntegerField()),
                ("app_version", models.TextField()),
                ("events", models.BigIntegerField()),
                ("kind", models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="ledger.eventkind")),
            ],
            options={
                "db_table": "ledger_releases",
                "constraints": [
                    models.UniqueConstraint(fields=("kind", "schema_version", "app_version"), name="ledger_release")
                ],
            },
        ),
        # In a list, the script runs whole instead of being split at semicolons.
        migrations.RunSQL([files("ledger").joinpath("sql/schema_v1.sql").read_text(encoding="utf-8")]),
    ]
