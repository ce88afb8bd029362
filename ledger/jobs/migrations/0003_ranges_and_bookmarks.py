from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0002_upgrade_from_0_1"),
    ]

    operations = [
        migrations.CreateModel(
            name="Bookmark",
            fields=[
                ("kind", models.TextField(primary_key=True, serialize=False)),
                ("place", models.JSONField()),
            ],
            options={
                "db_table": "ledger_job_bookmarks",
            },
        ),
        migrations.CreateModel(
            name="Range",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("job_id", models.UUIDField()),
                ("number", models.IntegerField()),
                ("stage", models.TextField()),
                ("phase", models.SmallIntegerField()),
                ("cursor", models.JSONField()),
                ("done", models.BigIntegerField(default=0)),
                ("result", models.JSONField(default=dict)),
                ("offered", models.BooleanField(default=True)),
                ("finished", models.BooleanField(default=False)),
            ],
            options={
                "db_table": "ledger_job_ranges",
                "constraints": [models.UniqueConstraint(fields=("job_id", "number"), name="ledger_job_range")],
            },
        ),
    ]
