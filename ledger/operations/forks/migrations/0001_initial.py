from importlib.resources import files

from django.db import migrations, models

import ledger.formats.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [("ledger", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Fork",
            fields=[
                ("id", models.UUIDField(default=ledger.formats.ids.new_id, primary_key=True, serialize=False)),
                ("name", models.TextField()),
                (
                    "status",
                    models.TextField(
                        choices=[("open", "Open"), ("wiping", "Wiping"), ("wiped", "Wiped")], default="open"
                    ),
                ),
                ("size", models.BigIntegerField()),
                ("left_main_at", models.DateTimeField()),
                ("report", models.JSONField()),
                ("created_by", models.TextField()),
                ("created_at", models.DateTimeField(verbose_name="created")),
            ],
            options={
                "db_table": "ledger_forks",
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("status", "wiped"), _negated=True),
                        fields=("name",),
                        name="ledger_fork_name",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("name", "main"), _negated=True), name="ledger_fork_is_not_main"
                    ),
                ],
            },
        ),
        migrations.RunSQL([files("ledger.operations.forks").joinpath("sql/schema_v1.sql").read_text(encoding="utf-8")]),
    ]
