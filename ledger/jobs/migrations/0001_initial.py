import django.utils.timezone
from django.db import migrations, models

import ledger.formats.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Job",
            fields=[
                ("id", models.UUIDField(default=ledger.formats.ids.new_id, primary_key=True, serialize=False)),
                ("kind", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="pending",
                    ),
                ),
                ("params", models.JSONField(default=dict)),
                ("context", models.JSONField(default=dict)),
                ("cursor", models.JSONField(default=dict)),
                ("done", models.BigIntegerField(default=0)),
                ("total", models.BigIntegerField(null=True)),
                ("result", models.JSONField(default=dict)),
                ("error", models.TextField(default="")),
                ("attempts", models.IntegerField(default=0)),
                ("lease", models.UUIDField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
            ],
            options={
                "db_table": "ledger_jobs",
                "indexes": [
                    models.Index(fields=["kind", "-id"], name="ledger_jobs_kind"),
                    models.Index(
                        condition=models.Q(("status__in", ["pending", "running"])),
                        fields=["id"],
                        name="ledger_jobs_open",
                    ),
                ],
            },
        ),
    ]
