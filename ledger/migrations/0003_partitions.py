from importlib.resources import files

from django.db import migrations, models


class Migration(migrations.Migration):
    """No table is rewritten: a column with a constant default is added in the catalog alone."""

    dependencies = [("ledger", "0002_lookups")]

    operations = [
        migrations.RunSQL("SET LOCAL statement_timeout = 0"),
        migrations.CreateModel(
            name="RemovalCount",
            fields=[
                ("partition", models.IntegerField(primary_key=True, serialize=False)),
                ("events", models.BigIntegerField()),
            ],
            options={"db_table": "ledger_removals"},
        ),
        migrations.AddField("chainhead", "first_partition", models.IntegerField(db_default=0)),
        migrations.AddField("chainhead", "last_partition", models.IntegerField(db_default=0)),
        migrations.AddField("outboxentry", "partition", models.IntegerField(default=0), preserve_default=False),
        migrations.AddField("logentry", "partition", models.IntegerField(default=0), preserve_default=False),
        migrations.RemoveField("idempotencykey", "created_at"),
        migrations.RemoveField("idempotencykey", "aggregate_version"),
        migrations.RemoveField("idempotencykey", "audit_hash"),
        migrations.RunSQL(
            [files("ledger").joinpath("sql/partitions_v1.sql").read_text(encoding="utf-8")],
            state_operations=[
                migrations.AddField("eventrow", "partition", models.IntegerField(db_default=0)),
                migrations.RemoveConstraint("eventrow", "ledger_events_version"),
                migrations.AddIndex(
                    "eventrow", models.Index(fields=["stream", "aggregate_version"], name="ledger_events_version")
                ),
            ],
        ),
    ]
