import django.db.models.deletion
import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Subscriber",
            fields=[
                ("id", models.TextField(primary_key=True, serialize=False)),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), verbose_name="created"),
                ),
                ("paused", models.BooleanField(db_default=False)),
                ("destination", models.TextField(db_default="")),
                ("event_types", models.JSONField(null=True)),
                ("encrypted_url", models.TextField(db_default="")),
                ("encrypted_secret", models.TextField(db_default="")),
                ("position", models.BigIntegerField()),
                ("sending_until", models.BigIntegerField(null=True)),
                ("careful_until", models.BigIntegerField(db_default=0)),
                ("lease", models.UUIDField(null=True)),
                ("busy_until", models.DateTimeField(null=True)),
                ("slow", models.BooleanField(db_default=False)),
                ("delivered", models.BigIntegerField(db_default=0)),
                ("failures", models.BigIntegerField(db_default=0)),
                ("failures_in_a_row", models.IntegerField(db_default=0)),
                ("last_error", models.TextField(db_default="")),
                ("last_failed_at", models.DateTimeField(null=True)),
                ("last_delivered_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "ledger_subscribers",
                "default_permissions": (),
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("position", models.BigIntegerField()),
                ("stream", models.BinaryField()),
                ("event_id", models.UUIDField()),
                ("event_type", models.TextField()),
                ("aggregate_type", models.TextField()),
                ("aggregate_id", models.TextField()),
                ("aggregate_version", models.IntegerField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("retrying", "Retrying"),
                            ("dead", "Dead"),
                            ("delivered", "Delivered"),
                            ("skipped", "Skipped"),
                        ]
                    ),
                ),
                ("attempts", models.IntegerField(db_default=0)),
                ("last_error", models.TextField(db_default="")),
                (
                    "created_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now(), verbose_name="created"),
                ),
                ("due_at", models.DateTimeField(null=True)),
                ("dead_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "subscriber",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="delivery.subscriber",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "db_table": "ledger_deliveries",
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["subscriber", "status", "-id"], name="ledger_deliveries_status"),
                    models.Index(condition=models.Q(("status", "dead")), fields=["-id"], name="ledger_deliveries_dead"),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["subscriber", "due_at"],
                        name="ledger_deliveries_due",
                    ),
                    models.Index(
                        condition=models.Q(("finished_at__isnull", False)),
                        fields=["finished_at"],
                        name="ledger_deliveries_finished",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("finished_at", None)),
                        fields=("subscriber", "stream"),
                        name="ledger_deliveries_open",
                    )
                ],
            },
        ),
    ]
